"""The formats of data files, one a file."""
