"""Errors, arrays, files and text: what every other package uses."""
