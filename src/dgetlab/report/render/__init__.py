"""Rendering with Matplotlib, and formatting as LaTeX."""
