"""The HTML pages of a study, of its claims and of notebooks, with their text and tables."""
