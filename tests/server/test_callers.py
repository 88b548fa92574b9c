import pytest

from online_tk.cli import main
from online_tk.streaming.server.requests import is_loopback
from tests.feeds.helpers import record

TOKEN = "made-up-for-this-test"


def test_what_a_web_page_or_a_proxy_sends_is_refused(server):
    server.start()
    for headers, status in [
        ({"Origin": "https://example.org"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": f"http://127.0.0.1:{server.port}"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": f"example.org:{server.port}"}, 403),
        ({"Host": "localhost.example.org"}, 403),
        ({"Forwarded": "for=192.0.2.1"}, 403),
        ({"X-Forwarded-For": "192.0.2.1"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
    ]:
        reply = server.request("/learn", record(1), headers)
        assert reply.status == status, headers
        assert not any(name.startswith("access-control") for name in reply.headers)
        if status == 403:
            assert server.request("/metrics", None, headers).status == 403
    for host in ("localhost", f"[::1]:{server.port}"):
        typed = {"Host": host, "Sec-Fetch-Site": "none"}
        assert server.request("/health", None, typed).json["learned"] == 0


def test_with_a_token_only_the_status_is_open(server):
    server.start(ONLINE_TK_TOKEN=TOKEN)
    for given in ("", "Bearer wrong", f"Basic {TOKEN}", "Bearer é"):
        assert server.request("/learn", record(1), {"Authorization": given}).status == 401
    assert server.request("/metrics").status == server.request("/openapi.json").status == 401
    assert server.request("/health").json == {"status": "ok"}
    allowed = {"Authorization": f"Bearer {TOKEN}", "Host": "example.org", "Forwarded": "for=x"}
    assert server.request("/learn", record(1), allowed).status == 200
    assert server.request("/health", None, allowed).json["learned"] == 1
    assert TOKEN not in server.log


@pytest.mark.parametrize(
    ("host", "expected"),
    [("127.0.0.2", True), ("[::1]", True), ("0.0.0.0", False), ("::", False), ("127.x.org", False)],
)
def test_what_counts_as_loopback(host, expected):
    assert is_loopback(host) == expected


def test_it_does_not_start_where_it_should_not(server, tmp_path, capsys, monkeypatch):
    def error(*words):
        assert main(["serve", "--model", str(tmp_path / "other.otk"), *map(str, words)]) == 1
        return capsys.readouterr().err

    monkeypatch.delenv("ONLINE_TK_TOKEN", raising=False)
    assert "in use" in error("--port", server.start().port)
    assert "another run is writing" in error("--port", 0, "--model", server.model)
    (tmp_path / "token").write_text("short\n")
    assert "at least 8" in error("--token-file", tmp_path / "token")
    monkeypatch.setattr("socket.socket.bind", lambda *_: pytest.fail("it tried to bind"))
    assert "needs a token" in error("--host", "0.0.0.0")
    assert not (tmp_path / "other.otk").exists()
