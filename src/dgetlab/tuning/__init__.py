"""Choose a method's settings on seeds of their own."""
