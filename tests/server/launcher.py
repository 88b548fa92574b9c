"""Starts `online-tk serve` as forks of one process, which has paid for the imports once.

Each line of standard input is [log file, environment, words], and is answered with the new
process's id. A line with that id waits for the process, and is answered with its exit status.
"""

import importlib
import json
import os
import sys

from online_tk import Classifier
from online_tk.cli import main
from online_tk.streaming.labels import Labels
from online_tk.streaming.server.warming import warm_up
from online_tk.streaming.tasks import task_of
from tests.feeds.helpers import compile_everything, new_model

if __name__ == "__main__":
    for module in ["cli.commands.serve", "streaming.server.app", "streaming.server.listening"]:
        importlib.import_module(f"online_tk.{module}")
    importlib.import_module("filelock")
    compile_everything()
    for model in (new_model(), Classifier()):  # No test waits for the compiler.
        warm_up(task_of(model, Labels()), [])
    for line in sys.stdin:
        request = json.loads(line)
        if isinstance(request, int):
            print(os.waitstatus_to_exitcode(os.waitpid(request, 0)[1]), flush=True)
        elif child := os.fork():
            print(child, flush=True)
        else:
            log, environment, words = request
            os.environ.update(environment)
            os.dup2(os.open(log, os.O_WRONLY), 2)
            try:
                os._exit(main(words))
            finally:
                os._exit(70)
