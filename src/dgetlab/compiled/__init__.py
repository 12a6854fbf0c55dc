"""Low-level support for the Numba kernels. docs/speed.md explains the effect of each optimization."""
