"""Serve a model over HTTP: it answers, learns from labels, takes corrections and forgets.

POST /predict, /learn, /forget and /explain take a JSON record or a list of them, and /relabel
takes {"old": "new", "junk": null}. GET /health, /metrics and /openapi.json describe the server. If
the model file does not exist, a new model is made from the flags. SIGINT and SIGTERM save and exit.

examples:
  online-tk serve --model tickets.otk --port 8000
  online-tk serve --model tickets.otk --top 3 --precision 0.95
"""

from __future__ import annotations

import argparse
import os
import re
from pathlib import Path

from online_tk.cli.display import terminal
from online_tk.cli.options import flags, inputs, live
from online_tk.cli.options import model as models
from online_tk.recipes.job import Job
from online_tk.streaming.checkpoint import Checkpoint, Schedule
from online_tk.streaming.server.service import Service
from online_tk.streaming.signals import Stop
from online_tk.utils.errors import InputError, require

USAGE = "%(prog)s --model FILE [--port N] [options]"

MAX_PENDING = 128
_TOKEN = re.compile(r"[!-~]{8,}")


def add_options(parser: argparse.ArgumentParser) -> None:
    add = flags.Flags(parser, "server")
    help = "where to listen; any but loopback needs a token (default: 127.0.0.1)"
    add("--host ADDRESS", help, default="127.0.0.1")
    add("--port N", "0 for a free one", type=_port, default=8000)
    add("--token-file FILE", "holds the token that requests must send (default: $ONLINE_TK_TOKEN)")
    add("--max-pending N", "refuse a request when N of its kind are in hand", default=MAX_PENDING)
    live.add_checkpoint_options(parser)
    live.add_doubt_options(parser, ask=True)
    inputs.add_record_options(parser)
    inputs.add_document_options(parser)
    models.add_options(parser)


def _port(text: str) -> int:
    if (port := flags.count_from_zero(text)) > 65535:
        raise argparse.ArgumentTypeError(f"a port is at most 65535, not {port}")
    return port


def run(args: argparse.Namespace) -> None:
    for module in ("uvicorn", "httptools", "orjson", "prometheus_client"):
        require(module, "serve")
    from online_tk.streaming.server import app, listening

    token = _token(args)
    schedule = Schedule(args.checkpoint_every, args.checkpoint_seconds)
    with (
        listening.bound_socket(args.host, args.port, has_token=token is not None) as listener,
        Checkpoint(args.model) as checkpoint,
    ):
        job = Job.at(models.recipe_of(args), checkpoint)
        service = Service(
            job.task,
            checkpoint,
            schedule,
            window=args.window,
            doubt=live.doubt_of(args),
            observers=[job],
        )
        routes = app.App(service, job.options(), token, args.max_pending)
        listening.warm_up(job.task, job.fields())
        what = args.model if checkpoint.existed else f"a new model, {args.model},"
        # uvicorn passes on the signal that stopped it, which must not cut the last save short.
        with Stop().on_signals(), service:
            listening.serve(routes, listener, lambda url: terminal.say(f"serving {what} at {url}"))
    counts = service.totals.counts()
    terminal.say(
        f"answered {counts['answered']:,}, learned {counts['learned']:,}; saved {args.model}"
    )


def _token(args: argparse.Namespace) -> str | None:
    """It is no flag's value, since other users can read a command line."""
    if args.token_file is None:
        token = os.environ.get("ONLINE_TK_TOKEN") or None
    else:
        token = Path(args.token_file).read_text("utf-8-sig", "replace")
    if token is not None and not _TOKEN.fullmatch(token := token.strip()):
        raise InputError("the token must be at least 8 ASCII characters, with no spaces")
    return token
