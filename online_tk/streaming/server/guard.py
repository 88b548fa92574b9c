"""Who may call the server: a program with the token, or one on this machine, but no web page."""

from __future__ import annotations

import hmac
import ipaddress
import re
from collections.abc import Mapping

from online_tk.streaming.server.requests import Refusal


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_caller(headers: Mapping[str, str], token: str | None) -> None:
    """Refuse what a browser sends for a page. The server has no pages of its own."""
    # A browser marks a page's requests with these, and no script can leave them out.
    if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
        raise Refusal(403, "requests from web pages are refused")
    # After DNS rebinding a page can pass for the server's own, but under its domain's name.
    host = re.sub(r":\d*$", "", headers.get("host", "localhost"))
    if token is None and not is_loopback(host):
        raise Refusal(403, "without a token, the Host must be localhost or a loopback address")


def has_token(headers: Mapping[str, str], token: str | None) -> bool:
    if token is None:
        return True
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(
        given.strip().encode(), token.encode()
    )


def check_token(headers: Mapping[str, str], token: str | None) -> None:
    if not has_token(headers, token):
        raise Refusal(401, "the token is missing or wrong: send Authorization: Bearer TOKEN")


def check_json(headers: Mapping[str, str]) -> None:
    """A form cannot send this type, and a script on another site needs leave that it never gets."""
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Refusal(415, "send the header Content-Type: application/json")
    if headers.get("content-encoding", "identity").lower() != "identity":
        raise Refusal(415, "the body must not be compressed")
