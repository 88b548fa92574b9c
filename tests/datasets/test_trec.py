import gzip
import hashlib
import http.server
import os
import threading

import pytest

from online_tk import InputError, Tree
from online_tk.datasets import TREC, trec

NAME = "TREC_10.coarse.klp.gz"
CONTENT = gzip.compress(b"HUM |BT:grct| (root (who)) |ET|\nLOC |BT:grct| (root (where)) |ET|\n")


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(max(len(CONTENT), len(self.server.body))))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """A server on loopback that stands in for the real address in every test of this file."""
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.body = [], 200, CONTENT
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(trec, "_URL", server.url + "/qc")
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("RIVER_DATA", str(tmp_path / "river"))
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def cache(monkeypatch, tmp_path):
    """The download folder, with no other copy at hand and the server's file expected."""
    monkeypatch.delenv("ONLINE_TK_DATA", raising=False)
    digest = hashlib.sha256(CONTENT).hexdigest()
    monkeypatch.setitem(trec._FILES, "test", trec.KnownFile(NAME, len(CONTENT), digest))
    return tmp_path / "river" / "online_tk"


def test_it_is_downloaded_once_and_only_when_it_is_read(server, cache):
    questions = TREC("test")
    assert "500" in repr(questions) and not server.requests
    expected = [({"grct": Tree("root", [w])}, y) for w, y in [("who", "HUM"), ("where", "LOC")]]
    assert list(questions) == list(questions) == expected
    assert server.requests == [f"/qc/{NAME}"]
    assert os.listdir(cache) == [NAME]


def test_a_damaged_copy_is_replaced_from_the_given_address(server, cache):
    cache.mkdir(parents=True)
    (cache / NAME).write_bytes(CONTENT[:-1])
    assert TREC("test", url=server.url + "/mirror/").download().read_bytes() == CONTENT
    assert server.requests == [f"/mirror/{NAME}"]


@pytest.mark.parametrize("inner", ["trec", "."])
def test_a_local_copy_is_preferred(server, cache, tmp_path, monkeypatch, inner):
    (tmp_path / inner).mkdir(exist_ok=True)
    (tmp_path / inner / NAME).write_bytes(CONTENT)
    monkeypatch.setenv("ONLINE_TK_DATA", str(tmp_path))
    assert len(list(TREC("test"))) == 2
    assert not server.requests and not cache.exists()


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (404, b"", "cannot download .* 404"),
        (200, CONTENT[:-5], "cut or different"),
        (200, CONTENT[::-1], "cut or different"),
        (200, CONTENT + b"more", "cut or different"),
    ],
    ids=["missing", "cut", "altered", "longer"],
)
def test_a_failed_download_leaves_nothing(server, cache, status, body, message):
    server.status, server.body = status, body
    with pytest.raises(InputError, match=f"{message}.*set ONLINE_TK_DATA"):
        list(TREC("test"))
    assert os.listdir(cache) == []


def test_a_failed_write_leaves_nothing(cache, monkeypatch):
    def full(source, target):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    with pytest.raises(InputError, match=r"cannot download .* to .* No space left"):
        TREC("test").download()
    assert os.listdir(cache) == []


def test_bad_parameters_are_refused(cache):
    with pytest.raises(InputError, match="one of train, test"):
        TREC("dev")
    with pytest.raises(InputError, match="cannot download"):
        TREC("test", url="no-address").download()


@pytest.mark.parametrize("split", ["train", "test"])
def test_the_real_files_are_as_described(data, split):
    questions, known = TREC(split), trec._FILES[split]
    content = questions.download().read_bytes()
    assert hashlib.sha256(content).hexdigest() == known.sha256 and len(content) == known.size
    examples = list(questions)
    assert len(examples) == questions.n_samples
    assert sorted({y for _, y in examples}) == list(TREC.classes)
    assert set(examples[0][0]) == {"quest", "bow", "grct", "lct", "loct", "cgrct", "clct"}
