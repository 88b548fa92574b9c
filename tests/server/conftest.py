import http.client
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.feeds.helpers import PATIENCE, eventually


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

    def request(self, path, body=None, headers=()):
        """GET, or POST a body: bytes as they are, and anything else as JSON."""
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        connection = self.connect()
        try:
            sent = {"Content-Type": "application/json"} | dict(headers)
            connection.request("GET" if body is None else "POST", path, data, sent)
            reply = connection.getresponse()
            return Reply(reply.status, reply.read().decode(), dict(reply.getheaders()))
        finally:
            connection.close()


@pytest.fixture(scope="session")
def launcher():
    pytest.importorskip("fastapi")
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "ONLINE_TK_TOKEN": ""}
    with subprocess.Popen(
        [sys.executable, "-m", "tests.server.launcher"],
        cwd=Path(__file__).parents[2],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield process


@pytest.fixture
def server(launcher, tmp_path):
    own = Server(launcher, tmp_path)
    yield own
    if own.pid is not None:
        own.end(signal.SIGKILL)
