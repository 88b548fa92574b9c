"""`Feed`: where records come from, and how they are read."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from online_tk.io import detect, sources
from online_tk.io.formats.base import Options
from online_tk.io.records import Reader
from online_tk.streaming.feeds.files import FileSource
from online_tk.streaming.feeds.kafka import KafkaSource, Settings
from online_tk.streaming.feeds.pipes import IterableSource, PipeSource
from online_tk.streaming.feeds.redis_streams import SCHEMES, RedisSource
from online_tk.streaming.feeds.source import Position, Source
from online_tk.streaming.signals import Stop
from online_tk.utils.errors import InputError, brief, check_choice
from online_tk.utils.lines import check_encoding


class Feed:
    """Records that keep coming, for a `Run` to answer. Nothing is opened until that starts.

    Parameters
    ----------
    source
        A path, an open file, `"-"` for standard input, a Kafka topic as `kafka://HOST:PORT/TOPIC`,
        a Redis or Valkey stream as `redis://HOST:PORT[/DATABASE]/STREAM`, or any iterable of dicts,
        a database's rows or `(x, y)` pairs, which are read as the objects of JSON Lines are.
    follow
        Whether to wait for more at the end of a file or a stream. A file is followed through
        rotation. By default a stream is followed, and a file is not.
    kafka_config
        librdkafka's client properties, such as those of TLS and SASL: a file's path, or a dict.
    format, encoding, label, label_from, multilabel, label_separator, text_from, fields, columns,
    view
        As for `read`.

    Examples
    --------
    >>> Feed("-", format="jsonl", label_from="topic")
    <Feed: standard input>
    """

    def __init__(
        self,
        source: sources.Source | Iterable[Mapping[str, Any]],
        *,
        follow: bool | None = None,
        kafka_config: Settings = None,
        format: str | None = None,
        encoding: str | None = None,
        label: Callable[[Any], Any] | None = None,
        label_from: str | Sequence[str] | None = None,
        multilabel: bool = False,
        label_separator: str | None = None,
        text_from: str | Sequence[str] | None = None,
        fields: str | Sequence[str] | None = None,
        columns: Sequence[str] | None = None,
        view: Any = "grct",
    ) -> None:
        if not isinstance(follow, bool | None):
            raise InputError(f"follow must be True, False or None, not {brief(follow)}")
        self.source = source
        self.follow = follow
        self.format = None if format is None else check_choice("format", format, detect.FORMATS)
        self.kafka_config = kafka_config
        self.encoding = None if encoding is None else check_encoding(encoding)
        options = Options(label, label_from, multilabel, text_from, columns, view)
        # A command replaces these, once the model that they depend on is known.
        self.options = options.changed(label_separator=label_separator, fields=fields)
        self.name = self.opened(Stop()).name  # The key of its position. It holds no password.

    def opened(self, stop: Stop, group: str = "", knows: Callable[[Any], Any] = bool) -> Source:
        """What a run reads from. The other two arguments are as for `KafkaSource`."""
        source: Any = self.source
        if isinstance(source, str) and source.startswith("kafka://"):
            follow = self.follow is not False
            return KafkaSource(source, follow, self.options, self.kafka_config, group, knows)
        if self.kafka_config is not None:
            raise InputError("a Kafka config is for a feed such as kafka://HOST:PORT/TOPIC")
        if isinstance(source, str) and source.startswith(SCHEMES):
            return RedisSource(source, self.follow is not False, self.options)
        if isinstance(source, (str, os.PathLike)) and source != "-":
            path = os.fspath(source)
            if os.path.isdir(path):
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), path)
            if os.path.isfile(path) or not os.path.exists(path):
                return FileSource(path, bool(self.follow), self._new_reader)
        is_single = isinstance(source, str | bytes | Mapping) or hasattr(source, "read")
        if isinstance(source, Iterable) and not is_single:
            return IterableSource(source, self.options, stop)
        sources.check_source(source)
        return PipeSource(source, bool(self.follow), self._new_reader)

    def _new_reader(
        self, name: str, *, position: Position | None = None, is_text: bool = False
    ) -> Reader:
        # A run that stopped at a bad record may be restarted with the option that it asked for.
        if position and self.encoding and not position["encoding"].startswith(("utf-16", "utf-32")):
            position = position | {"encoding": self.encoding}
        if position and self.format not in (None, position["format"]):
            position = position | {"format": self.format, "state": {}, "sure_from": 0}
        encoding = None if is_text else self.encoding
        return Reader(
            name, format=self.format, encoding=encoding, options=self.options, position=position
        )

    def __repr__(self) -> str:
        return f"<Feed: {self.name}>"
