from online_tk import Tree
from online_tk.features.identity import Identities, identity_of

TREE, OTHER = Tree.parse("(S (N a) (V b))"), Tree.parse("(S (N a (V b)))")


def test_only_an_id_or_a_whole_content_finds_an_example():
    long = "word " * 1000
    records = [
        {"id": 7, "text": long + "one"},
        {"id": 71, "text": long + "two"},
        {"text": "café", "tree": TREE},
        {"text": "café", "tree": OTHER},
        {"tree": TREE},
        {"text": "7"},
    ]
    index = Identities()
    for key, record in enumerate(records):
        index.add(key, identity_of(record))

    def copies(**record):
        return index.copies_of(identity_of(record))

    assert (index.with_id("7"), index.with_id(None)) == ([0], [])
    assert (copies(text=long + "two"), copies(text=long), copies(id=7)) == ([1], [], [])
    assert copies(text="cafe\u0301") == [2, 3]
    assert (copies(text="café", tree=OTHER), copies(tree=TREE)) == ([3], [2, 4])
    index.discard(2)
    assert copies(text="café") == [3]
