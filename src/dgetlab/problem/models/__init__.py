"""Models other than a linear score: the built-in ones, and a user's in NumPy, JAX or PyTorch."""
