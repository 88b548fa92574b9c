"""Runs a command line to its end, killing it with SIGKILL and restarting it on the way.

    python -m tests.feeds.killer KILLS ANSWERS OUTPUT run FEED --model FILE ...

Each attempt is a fork of this process, which has paid for the imports once. The kills are spread
over the answers, and each falls a random time after one, so in any part of a step or of a save.
"""

import importlib
import json
import os
import random
import signal
import sys
import time

from online_tk.cli import main
from tests.feeds.helpers import compile_everything


def attempt(words, output, after, delay):
    """Run until `delay` seconds after the answer numbered `after`. Give the exit status."""
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        os.dup2(writing, 1)
        try:
            os._exit(main(words))
        finally:
            os._exit(70)
    os.close(writing)
    with open(reading) as answers:
        for line in answers:
            output.write(line)
            if after is not None and json.loads(line)["n"] >= after:
                time.sleep(delay)
                os.kill(child, signal.SIGKILL)
                after = None
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


if __name__ == "__main__":
    kills, answers, path, *words = sys.argv[1:]
    clients = {"redis": ["redis"], "kafka": ["confluent_kafka"]}.get(words[1].partition(":")[0], [])
    for module in ["online_tk.cli.commands.run", "filelock", *clients]:
        importlib.import_module(module)
    compile_everything()
    rng = random.Random(0)
    moments = sorted(rng.sample(range(1, int(answers)), int(kills)))
    with open(path, "w") as output:
        statuses = [attempt(words, output, n, rng.uniform(0, 0.004)) for n in moments]
        print(json.dumps([*statuses, attempt([*words, "--no-follow"], output, None, 0)]))
