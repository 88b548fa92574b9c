"""File formats, feeds and model files."""

from online_tk.io.reading import read

__all__ = ["read"]
