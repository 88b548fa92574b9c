"""File formats, feeds and model files."""
