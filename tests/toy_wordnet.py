"""A small synthetic database in WordNet's format."""

import random


def write_wordnet(folder, words, seed=0):
    """Give the words random senses, among nouns under one root and verbs under three."""
    rng = random.Random(seed)
    files = dict.fromkeys(["data.adj", "index.adj", "data.adv", "index.adv", "cntlist.rev"], "")
    for digit, (part, roots) in enumerate([("noun", 1), ("verb", 3)], 1):
        data, index = ["  1 A licence would stand here.\n"], []
        for synset in range(50):
            above = sorted({rng.randrange(synset) for _ in range(2)}) if synset >= roots else []
            pointers = "".join(f" @ {node:08} {part[0]} 0000" for node in above)
            data.append(f"{synset:08} 00 {part[0]} 01 name 0 {len(above):03}{pointers} | gloss\n")
        for word in words:
            senses = [f"{synset:08}" for synset in rng.sample(range(50), rng.randint(1, 3))]
            index.append(f"{word} {part[0]} {len(senses)} 1 @ {len(senses)} 0 {' '.join(senses)}\n")
            files["cntlist.rev"] += f"{word}%{digit}:00:00:: 1 {rng.randrange(1, 30)}\n"
        files[f"data.{part}"], files[f"index.{part}"] = "".join(data), "".join(index)
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder
