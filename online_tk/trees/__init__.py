"""The immutable tree, its text syntax, and ways to build, edit and draw one."""

from online_tk.trees import structures
from online_tk.trees.edits import mark, node_for_span, prune
from online_tk.trees.tree import Tree

__all__ = ["Tree", "mark", "node_for_span", "prune", "structures"]
