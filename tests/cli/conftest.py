import io
import json
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from online_tk.cli import main

STREAMS = Path(__file__).parents[2] / "streams"


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def lines(self):
        assert self.status == 0, self.err
        return self.out.splitlines()

    @property
    def error(self):
        """The one line with which the command failed."""
        assert self.status in (1, 2)
        (line,) = self.err.splitlines()
        assert line.startswith("online-tk: error: ")
        return line


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command line in this process, in a new folder that has a copy of streams/."""
    shutil.copytree(STREAMS, tmp_path / "streams")
    monkeypatch.chdir(tmp_path)

    def run(*words, stdin=""):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        capsys.readouterr()
        status = main(list(map(str, words)))
        out, err = capsys.readouterr()
        lines = err.splitlines(keepends=True)
        return Result(status, out, "".join(s for s in lines if "compiling for" not in s))

    return run
