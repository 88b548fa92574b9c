import signal

import pytest

from tests.server.launcher import Server, launched


@pytest.fixture(scope="session")
def launcher():
    pytest.importorskip("uvicorn")
    with launched() as process:
        yield process


@pytest.fixture
def server(launcher, tmp_path):
    own = Server(launcher, tmp_path)
    yield own
    if own.pid is not None:
        own.end(signal.SIGKILL)
