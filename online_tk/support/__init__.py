"""Weighted examples under a kernel, and ways to keep them within a budget."""
