"""Code that concerns a single paper, with one subpackage for each."""
