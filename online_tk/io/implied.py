"""Labels that no field holds: a file's name, its folder, or the root of the tree."""

from __future__ import annotations

from online_tk.io.formats.base import Example, Options, only_field
from online_tk.io.sources import split_name
from online_tk.trees.tree import Tree, preorder, unchecked_tree
from online_tk.utils.errors import InputError

ROOT = "ROOT"


def with_implied_label(example: Example, name: str, options: Options) -> Example:
    """The example of the file `name`, with the label that `options.label_from` asks for."""
    if options.label_from == "@file":
        return example._replace(y=split_name(name)[0])
    if options.label_from == "@folder":
        return example._replace(y=options.folder_of(name))
    if options.label_from != "@root" or example.x is None:
        return example
    try:
        tree = only_field(example.x, "tree", Tree, "tree")
    except InputError:
        raise InputError("@root needs one tree in each record, whose root is the label") from None
    labels, arities = preorder(tree)
    blanked = unchecked_tree((ROOT, *labels[1:]), arities)
    x = {field: blanked if value is tree else value for field, value in example.x.items()}
    return Example(x, tree.label, example.id)
