"""The immutable tree, its text syntax, and ways to build, edit and draw one."""

from online_tk.trees import structures
from online_tk.trees.cleaning import Clean, clean
from online_tk.trees.dependency import DependencyParse
from online_tk.trees.edits import mark, node_for_span, prune
from online_tk.trees.sources.documents import DocumentParser
from online_tk.trees.sources.spacy_parser import SpacyParser
from online_tk.trees.tree import Tree
from online_tk.trees.views import View, bop, bow, grct, lct, loct, lpst

__all__ = [
    "Clean",
    "DependencyParse",
    "DocumentParser",
    "SpacyParser",
    "Tree",
    "View",
    "bop",
    "bow",
    "clean",
    "grct",
    "lct",
    "loct",
    "lpst",
    "mark",
    "node_for_span",
    "prune",
    "structures",
]
