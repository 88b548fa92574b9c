"""Starts `online-tk serve` as forks of one process, which has paid for the imports once.

Each line of standard input is [log file, environment, words], and is answered with the new
process's id. A line with that id waits for the process, and is answered with its exit status.
"""

import http.client
import importlib
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from online_tk import Classifier
from online_tk.cli import main
from online_tk.streaming.labels import Labels
from online_tk.streaming.tasks import task_of
from tests.feeds.helpers import PATIENCE, compile_everything, eventually, new_model


class Reply(NamedTuple):
    status: int
    text: str
    headers: dict

    @property
    def json(self):
        assert self.status == 200, self.text
        return json.loads(self.text)

    @property
    def refusal(self):
        return self.status, json.loads(self.text)["error"]


class Server:
    """The real command, on a free port of loopback. It can be started again after it has ended."""

    def __init__(self, launcher, folder):
        self._launcher, self._log = launcher, folder / "log"
        self.model, self.pid, self.port = folder / "m.otk", None, None

    def _ask_launcher(self, request):
        print(json.dumps(request), file=self._launcher.stdin, flush=True)
        return int(self._launcher.stdout.readline())

    def start(self, *flags, model=("--kernel", "sst"), **environment):
        self._log.write_text("")
        words = ["serve", "--model", self.model, "--port", 0, *model, *flags]
        self.pid = self._ask_launcher([str(self._log), environment, list(map(str, words))])
        eventually(lambda: re.search(r"serving .*\n|error", self.log))
        assert "serving" in self.log, self.log
        self.port = int(re.search(r"http://127\.0\.0\.1:(\d+)", self.log)[1])
        return self

    @property
    def log(self):
        return self._log.read_text()

    def end(self, number=signal.SIGTERM):
        pid, self.pid = self.pid, None
        os.kill(pid, number)
        return self._ask_launcher(pid)

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def request(self, path, body=None, headers=(), method=None):
        """GET, or POST a body: bytes as they are, and anything else as JSON."""
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        connection = self.connect()
        try:
            sent = {"Content-Type": "application/json"} | dict(headers)
            connection.request(method or ("GET" if body is None else "POST"), path, data, sent)
            reply = connection.getresponse()
            return Reply(reply.status, reply.read().decode(), dict(reply.getheaders()))
        finally:
            connection.close()


def launched():
    return subprocess.Popen(
        [sys.executable, "-m", "tests.server.launcher"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "ONLINE_TK_TOKEN": ""},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


if __name__ == "__main__":
    from online_tk.streaming.server import listening

    for module in ["cli.commands.serve", "streaming.server.app"]:
        importlib.import_module(f"online_tk.{module}")
    importlib.import_module("filelock")
    os.environ.pop("ONLINE_TK_SPACY_MODEL", None)  # Each server would load it anew.
    compile_everything()
    for model in (new_model(), Classifier()):  # No test waits for the compiler.
        listening.warm_up(task_of(model, Labels()), [])
    for line in sys.stdin:
        request = json.loads(line)
        if isinstance(request, int):
            print(os.waitstatus_to_exitcode(os.waitpid(request, 0)[1]), flush=True)
        elif child := os.fork():
            print(child, flush=True)
        else:
            log, environment, words = request
            os.environ.update(environment)
            if "IDLE_SECONDS" in environment:
                listening.IDLE_SECONDS = float(environment["IDLE_SECONDS"])
            os.dup2(os.open(log, os.O_WRONLY), 2)
            try:
                os._exit(main(words))
            finally:
                os._exit(70)
