"""Figures, tables and pages for any study.

`charts` describes what a figure shows, `render` draws it with Matplotlib and formats LaTeX, and `pages` assembles
the HTML pages. Each imports only the earlier ones. `plotting` and `archive` hold the public functions.
"""
