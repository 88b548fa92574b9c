"""Draw explanation.png: the page of `online-tk explain` for a model of a few made-up tickets.

It needs chromium on the PATH, and spaCy. Run: python docs/images/explanation.py
"""

from __future__ import annotations

import os
import subprocess
import tempfile
from pathlib import Path

import online_tk as tk
from online_tk.cli import main as command

TICKETS = {
    "billing": [
        "I was charged twice this month.",
        "Why was I charged a fee for my order?",
        "Please send me last month's invoice.",
        "The amount on my invoice is wrong.",
        "You charged my old card again.",
        "When will I get my refund?",
    ],
    "shipping": [
        "Where is my parcel?",
        "My order never arrived.",
        "The parcel arrived damaged.",
        "Can you deliver my order on Friday?",
        "Tracking has not changed for a week.",
        "My parcel never left your warehouse.",
    ],
    "account": [
        "I forgot my password.",
        "How do I change my email address?",
        "I cannot log in on my phone.",
        "Please close my account.",
        "The password link has expired.",
        "Someone else has used my account.",
    ],
}
NEW_TICKET = "I was charged but my parcel never arrived."


def write_page(page: Path) -> None:
    parser = tk.trees.SpacyParser(os.environ.get("ONLINE_TK_SPACY_MODEL", "en_core_web_sm"))
    model = tk.Classifier(prepare=parser)
    turns = zip(*TICKETS.values(), strict=True)
    examples = [pair for texts in turns for pair in zip(texts, TICKETS, strict=True)]
    for number, (text, label) in enumerate(examples, 101):
        model.learn_one({"id": f"T-{number}", "text": text}, label)
    saved = page.with_name("tickets.otk")
    new = page.with_name("new.txt")
    tk.save(model, saved)
    new.write_text(NEW_TICKET, encoding="utf-8")
    command(["explain", str(new), "--model", str(saved), "--top", "3", "--html", str(page)])


def main() -> None:
    target = Path(__file__).resolve().with_suffix(".png")
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "why.html")
        write_page(page)
        flags = ["--headless", "--disable-gpu", "--disable-background-networking"]
        flags += ["--no-first-run", "--disable-component-update", "--disable-sync"]
        flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        flags += ["--hide-scrollbars", f"--user-data-dir={folder}"]
        flags += ["--window-size=720,1200", f"--screenshot={target}"]
        subprocess.run(["chromium", *flags, page.as_uri()], check=True, capture_output=True)


if __name__ == "__main__":
    main()
