"""Watching a model learn: the figures, the terminal view and the HTML report."""
