"""Answer a growing file whose labels come late, stop halfway, and go on from the checkpoint.

A thread plays the producer: it appends synthetic questions, and sends each label 20 later.

Run: python examples/live_feed.py [--quick]
"""

import argparse
import json
import tempfile
import threading
import time
from pathlib import Path

import online_tk as tk

DELAY = 20


def produce(path, questions):
    for number, (x, _) in enumerate(questions):
        records = [{"id": number, "tree": str(x["tree"])}]
        if number >= DELAY:
            records.append({"id": number - DELAY, "label": questions[number - DELAY][1]})
        with open(path, "a", encoding="utf-8") as file:
            file.writelines(json.dumps(record) + "\n" for record in records)
        time.sleep(0.001)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="use 300 questions, not 3,000")
    size = 300 if parser.parse_args().quick else 3000
    questions = list(tk.datasets.Questions().take(size))

    with tempfile.TemporaryDirectory() as folder:
        path, checkpoint = Path(folder, "questions.jsonl"), Path(folder, "questions.otk")
        path.touch()
        producer = threading.Thread(target=produce, args=(path, questions))
        producer.start()
        right = []
        for last in (size // 2, size):
            # The second time the checkpoint exists, so its model is used and not this new one.
            model = tk.OnlineSVM(tk.kernels.SST(), budget=500)
            with tk.Run(tk.Feed(path, follow=True), model=model, checkpoint=checkpoint) as run:
                for answer in run:
                    right.append(answer.label == questions[answer.id][1])
                    if answer.n == last:
                        run.stop()
            print(f"Stopped with {run.counts}")
        producer.join()

    print(
        f"{len(right)} answers to {size} questions; {sum(right[-100:])} of the last 100 were right"
    )


if __name__ == "__main__":
    main()
