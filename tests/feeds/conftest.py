import os
import urllib.parse
import uuid
from typing import Any, NamedTuple

import pytest

from tests.feeds.helpers import Server, compile_everything
from tests.feeds.kafka_mock import Cluster


@pytest.fixture(autouse=True)
def compiled():
    compile_everything()


class Stream(NamedTuple):
    client: Any
    name: str
    url: str

    def add(self, *records):
        return [self.client.xadd(self.name, record).decode() for record in records]


@pytest.fixture
def stream():
    """A stream with a name of its own, on the server that ONLINE_TK_REDIS names."""
    url = os.environ.get("ONLINE_TK_REDIS")
    if not url:
        pytest.skip("needs a Redis server: set ONLINE_TK_REDIS")
    client = pytest.importorskip("redis").Redis.from_url(url)
    name = f"online-tk-test-{uuid.uuid4().hex}"
    joiner = "&" if urllib.parse.urlsplit(url).query else "?"
    yield Stream(client, name, f"{url}{joiner}stream={name}")
    client.delete(name)
    client.close()


@pytest.fixture
def server(tmp_path):
    own = Server(tmp_path)
    yield own
    own.kill()


@pytest.fixture
def cluster():
    own = Cluster()
    yield own
    own.close()


@pytest.fixture
def feed(tmp_path):
    return tmp_path / "feed.jsonl"


@pytest.fixture
def checkpoint(tmp_path):
    return tmp_path / "model.otk"
