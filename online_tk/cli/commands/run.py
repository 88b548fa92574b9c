"""Answer a live feed, learn from its labels, and keep a checkpoint that survives a kill.

FEED is a file, - for standard input, kafka://HOST:PORT/TOPIC or redis://HOST:PORT/STREAM.
Each record is answered at once, as a JSON line on standard output. One with an id and no
label waits for a later record that has only that id and a label; another label for the id
then corrects it. {"id": ID, "forget": true} erases an example. If the model file exists, the
run goes on from where it had got to. SIGINT and SIGTERM save and exit.

examples:
  online-tk run tickets.jsonl --model tickets.otk --follow
  online-tk run kafka://localhost:9092/tickets --model tickets.otk
"""

from __future__ import annotations

import argparse
import contextlib
import sys
from typing import Any

from rich.console import Console

from online_tk.cli.display import report, terminal
from online_tk.cli.display.dashboard import Dashboard
from online_tk.cli.display.terminal import write_line
from online_tk.cli.options import inputs, live
from online_tk.cli.options import model as models
from online_tk.cli.options.flags import Flags
from online_tk.recipes.job import Job
from online_tk.recipes.slips import blindness
from online_tk.streaming import Feed, Run
from online_tk.streaming.checkpoint import Checkpoint
from online_tk.streaming.monitoring.monitor import Monitor, Totals
from online_tk.streaming.tasks import Task
from online_tk.utils.errors import InputError

USAGE = "%(prog)s FEED --model FILE [options]"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("feed", metavar="FEED", help="a file, -, or a kafka:// or redis:// URL")
    add = Flags(parser, "feed")
    add("--[no-]follow", "wait for more at the end, through rotation (default: only for a stream)")
    add("--rewind", "read the feed from its start again")
    add("--kafka-config FILE", "librdkafka's client properties, for TLS, SASL and group.id")
    add("--json", "give the summary, on standard error, as JSON")
    live.add_checkpoint_options(parser)
    live.add_doubt_options(parser, ask=True)
    live.add_watching_options(parser)
    inputs.add_options(parser, bad="a file stops; a live feed skips, to the model's FILE.rejects")
    models.add_options(parser)


def run(args: argparse.Namespace) -> None:
    if args.feed == "-" and sys.stdin is None:
        raise InputError("standard input is closed")
    if args.report is not None:
        inputs.check_apart("--report", args.report, [args.feed, args.model, args.rejects])
        report.check_writable(args.report)
    recipe = models.recipe_of(args)
    reading: Any = {"format": recipe.record_format, "encoding": recipe.encoding}
    feed = Feed(args.feed, follow=args.follow, kafka_config=args.kafka_config, **reading)
    with Checkpoint(args.model) as checkpoint:
        job = Job.at(recipe, checkpoint)
        feed.options = job.options()
        with Run(
            feed,
            model=job.model,
            checkpoint=checkpoint,
            checkpoint_every=args.checkpoint_every,
            checkpoint_seconds=args.checkpoint_seconds,
            window=args.window,
            bad_records=args.bad_records,
            rejects=args.rejects,
            rewind=args.rewind,
            labels=job.labels.allowed,
            doubt=live.doubt_of(args),
            observers=[job],
        ) as live_run:
            _watch(args, job, live_run)


def _watch(args: argparse.Namespace, job: Job, run: Run) -> None:
    title = f"online-tk run {run.feed.name if '://' in args.feed else args.feed}"
    totals = Totals(job.task, lambda: run.counts)
    monitor = _monitor(args, job.model)
    dashboard = None
    if monitor and not args.quiet:
        is_typed = args.feed == "-" and sys.stdin.isatty()
        dashboard = Dashboard(
            monitor,
            Console(stderr=True),
            title,
            plain=args.plain or is_typed,
            footer=lambda: _counted(totals),
        )
    run.observers.extend(filter(None, [totals, monitor, dashboard]))
    with dashboard or contextlib.nullcontext():
        _write_answers(run, job.task, dashboard)
    _summarize(args, job, run, totals)
    if monitor and args.report is not None:
        report.write(monitor, title, args.report, _counted(totals))
        terminal.say(f"wrote {args.report}")


def _monitor(args: argparse.Namespace, model: Any) -> Monitor | None:
    """The rivals take time, so they run only for someone who looks."""
    if args.quiet and args.report is None:
        return None
    return Monitor(
        model,
        freeze_after=args.freeze_after,
        waiting=args.window,
        snapshots=args.report is not None,
        sparing=True,
    )


def _write_answers(run: Run, task: Task, dashboard: Dashboard | None) -> None:
    def while_blocked() -> bool:
        run.keep_up()
        return not run.stopped

    answers: Any = iter(run)
    with contextlib.closing(answers):
        for answer in answers:
            line = terminal.json_line(task.answer_fields(answer, run.doubt))
            if dashboard and dashboard.shares_screen:
                dashboard.print_above(line)
            elif not write_line(line, while_blocked):
                break  # The next run gives this answer again.


def _summarize(args: argparse.Namespace, job: Job, run: Run, totals: Totals) -> None:
    counts = totals.counts()
    if counts["learned"] and not args.json:
        terminal.warn(blindness(run.model.summary()))
    figures = totals.tally.figures()
    has_rejects = counts["rejected"] or counts["unmatched"]
    if args.json:
        model = run.model.summary()
        sizes = {"supports": model.supports or 0, "dag_nodes": model.nodes or 0}
        print(terminal.json_line(counts | figures | sizes), file=sys.stderr)
    elif has_rejects or not args.quiet:
        parts = [_counted(totals)]
        if (score := figures[totals.tally.headline]) is not None:
            parts.append(f"{totals.tally.headline} {score:.3f}")
        parts.append(f"saved {run.checkpoint}")
        if has_rejects and run.rejects:
            parts.append(f"rejects are in {run.rejects}")
        terminal.say("; ".join(parts))
        if run.feed.name in job.extra["feed"]["positions"] and totals.is_unchanged():
            terminal.say("the feed has nothing new; --rewind reads it from its start again")


def _counted(totals: Totals) -> str:
    """This run's own counts, leaving out the unusual ones that are zero."""
    counts = totals.counts().items()
    return ", ".join(f"{name} {n:,}" for name, n in counts if n or name in ("answered", "learned"))
