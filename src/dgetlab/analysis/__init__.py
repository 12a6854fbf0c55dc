"""Means, costs to a target and ratios: frames in, frames out."""
