"""File formats, feeds and model files."""

from online_tk.io.reading import read
from online_tk.io.writing import write

__all__ = ["read", "write"]
