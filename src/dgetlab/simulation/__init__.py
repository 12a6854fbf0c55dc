"""Run a method: the driver loop, its stop conditions and metrics, and the lane scheduler."""
