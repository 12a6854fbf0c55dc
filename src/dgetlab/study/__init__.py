"""Expand and resolve a study into run specifications, prepare its data sets, and execute its runs."""
