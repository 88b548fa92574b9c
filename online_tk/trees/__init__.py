"""The immutable tree, its text syntax, and ways to build, edit and draw one."""

from online_tk.trees.tree import Tree

__all__ = ["Tree"]
