"""Load and instantiate the components that a config names, whether built-in or user-defined."""
