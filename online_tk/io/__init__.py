"""Data files and model files."""

from online_tk.io.reading import read as read
from online_tk.io.writing import write as write
