"""A sentence encoder in ONNX form."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from river import base

from online_tk.features.encoder_files import (
    POOLINGS,
    Files,
    MissingFile,
    Settings,
    check_name,
    prescribed,
)
from online_tk.utils.errors import InputError, brief, check_flag, require

Vectors = NDArray[np.float32]

WEIGHTS = "onnx/model.onnx"
# No token has nearly this many characters, so what is to be cut off need not be tokenised.
_CHARACTERS_A_TOKEN = 50
_TOKENS_A_RUN = 4096  # Memory grows with the tokens that go through the network together.
# In ONNX's protocol buffer, a tensor that is kept elsewhere has this entry, with the name's length.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x01-\x7f])")


class Window(NamedTuple):
    """As much of a text as the network takes at once, with the special tokens and the prompt."""

    text: int  # Which of the texts it belongs to.
    own: range  # The places of that text's tokens that no other window has.
    ids: list[int]
    types: list[int]


class Encoded(NamedTuple):
    sentence: Vectors
    tokens: Vectors | None  # A row for each of the text's first tokens, unless the network pools.


def unit(vectors: Vectors) -> Vectors:
    """A vector, or each row, at length 1."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


class SentenceEncoder(base.Base):
    """Turns texts into vectors with a transformer in ONNX form. It needs the extra `encoder`.

    It pools, scales and prompts as the files of sentence-transformers prescribe, in this model or
    in the one that it was converted from. Files that are not in the hub's cache are downloaded
    once, with a warning to the logger `online_tk`. A model file holds the encoder's name, settings
    and checksum, but not its weights; if the folder has moved, use
    `tk.load(path, encoder="new/folder")`.

    Parameters
    ----------
    model
        A folder, or a model's name on the hub, such as "Xenova/all-MiniLM-L6-v2". It must have
        tokenizer.json and the weights.
    weights
        The ONNX file within it, such as "onnx/model_quantized.onnx".
    pooling
        "mean", "cls", "max", "last", "weightedmean" or "mean_sqrt_len_tokens", in place of what is
        prescribed. A graph that has the output `sentence_embedding` does its own pooling.
    max_tokens
        The most tokens to read at once, in place of the model's limit. A longer text is read in
        equal parts, and their vectors are averaged.
    revision
        A branch, tag or commit on the hub.
    prompt
        What to put before each text, such as "query: ", in place of the model's default prompt.
    truncate
        Leave out what is past `max_tokens`, as sentence-transformers does.

    References
    ----------
    Reimers and Gurevych (2019). Sentence-BERT: sentence embeddings using Siamese BERT-networks.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        weights: str = WEIGHTS,
        pooling: str | None = None,
        max_tokens: int | None = None,
        revision: str | None = None,
        prompt: str | None = None,
        truncate: bool = False,
    ) -> None:
        self._open(model, weights, revision)
        settings, others = prescribed(Files(self.model, self.revision))
        if others and pooling is None and not self._network.pools:
            raise InputError(
                f"the encoder {brief(self.model)} has a step {brief(others[0])} that its ONNX file "
                "lacks: give a SentenceTransformer as the encoder, or a pooling to do without it"
            )
        chosen = {"pooling": pooling, "max_tokens": max_tokens, "prompt": prompt}
        changes: dict[str, Any] = {k: value for k, value in chosen.items() if value is not None}
        self._adopt(settings._replace(**changes, truncate=check_flag("truncate", truncate)))

    def _open(self, model: object, weights: str, revision: str | None) -> None:
        if not isinstance(model, (str, os.PathLike)):
            raise InputError(f"an encoder is a folder or a model's name, not {brief(model)}")
        require("onnxruntime", "encoder")
        # A saved model is loaded from other folders too.
        is_folder = isinstance(model, os.PathLike) or os.path.isdir(model)
        self.model = os.path.abspath(model) if is_folder else os.fspath(model)
        self.weights = weights
        try:
            graph = Files(self.model, revision).path(weights)
        except MissingFile as error:
            raise InputError(
                f"{error}: name its ONNX file as the weights, or take a model that was converted "
                "to ONNX, such as Xenova/all-MiniLM-L6-v2"
            ) from None
        # The hub's cache keeps a file under the commit that it belongs to.
        self.revision = (
            None if os.path.isabs(self.model) else graph.parents[weights.count("/")].name
        )
        files = Files(self.model, self.revision)
        beside = [posixpath.join(posixpath.dirname(weights), name) for name in _external(graph)]
        self._network = _network(graph, files.path("tokenizer.json"), *map(files.path, beside))

    def _adopt(self, settings: Settings) -> None:
        self._settings = settings
        self.pooling, self.max_tokens, self.prompt, self.truncate = settings[:4]
        if not set(str(self.pooling).split("+")) <= POOLINGS.keys():
            choices = ", ".join(POOLINGS)
            raise InputError(f"pooling must be one of {choices}, not {brief(self.pooling)}")
        if not isinstance(self.prompt, str):
            raise InputError(f"prompt must be text, not {brief(self.prompt)}")
        # The opening special tokens and the prompt.
        self._start = self._tokens("").ids[: -self._network.n_closing or None]
        least = len(self._start) + self._network.n_closing
        if type(self.max_tokens) is not int or self.max_tokens <= least:
            raise InputError(
                f"max_tokens must be a whole number above {least}, not {brief(self.max_tokens)}"
            )

    @property
    def fingerprint(self) -> str:
        """A SHA-256 checksum of the weights and the tokeniser."""
        return self._network.fingerprints[-1]

    def encode(self, texts: list[str]) -> Vectors:
        """A row for each text."""
        if isinstance(texts, str):
            raise InputError(f"expected a list of texts, found {brief(texts)}")
        return np.array([own.sentence for own in self.read(texts)], np.float32)

    def read(self, texts: list[str]) -> list[Encoded]:
        """Each text's vector, and from the same run those of the tokens of its first window."""
        windows = [w for number, text in enumerate(texts) for w in self._windows(number, text)]
        parts: list[list[tuple[Vectors, int]]] = [[] for _ in texts]
        tokens: list[Vectors | None] = [None] * len(texts)
        for window, output in self._network.run(windows):
            vector = output if self._network.pools else self._pooled(output)
            parts[window.text].append((vector, len(window.own) or 1))
            is_first = window.own.stop + self._network.n_closing == len(window.ids)
            if is_first and not self._network.pools:
                tokens[window.text] = output[window.own.start : window.own.stop].copy()
        rows = [np.average([v for v, _ in own], 0, [size for _, size in own]) for own in parts]
        rows = [(unit(row) if self._settings.normalize else row).astype(np.float32) for row in rows]
        return list(map(Encoded, rows, tokens))

    def n_tokens(self, text: str) -> int:
        """How many tokens a text has, beside the special ones and the prompt's."""
        ids = self._tokens(text).ids
        return len(ids) - self._network.n_closing - _shared(self._start, ids)

    def _tokens(self, text: str) -> Any:
        text = self.prompt + text
        return self._network.tokenizer.encode(text.lower() if self._settings.lowercase else text)

    def _windows(self, number: int, text: str) -> Iterator[Window]:
        tokens = self._tokens(
            text[: self.max_tokens * _CHARACTERS_A_TOKEN] if self.truncate else text
        )
        ids, types = tokens.ids, tokens.type_ids
        # A prompt's last space may have joined the first word.
        start = _shared(self._start, ids)
        stop = len(ids) - self._network.n_closing
        room = self.max_tokens - start - self._network.n_closing
        size = min(stop - start, room) if self.truncate else stop - start
        count = max(-(-size // room), 1)
        for part in range(count):
            own = range(start + size * part // count, start + size * (part + 1) // count)
            places = [*range(start), *own, *range(stop, len(ids))]
            yield Window(number, own, [ids[i] for i in places], [types[i] for i in places])

    def _pooled(self, tokens: Vectors) -> Vectors:
        first = 0
        if self.prompt and not self._settings.pools_prompt:
            first = min(len(self._start), len(tokens) - 1)
        return np.concatenate([_pooled(tokens, first, mode) for mode in self.pooling.split("+")])

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """This very object, or a new one if `new_params` changes a parameter."""
        params = self._get_params()
        return self if params | (new_params or {}) == params else super().clone(new_params)

    def __saved__(self) -> dict[str, Any]:
        place = {"model": self.model, "weights": self.weights, "revision": self.revision}
        return {**place, **self._settings._asdict(), "fingerprint": self.fingerprint}

    @classmethod
    def __loaded__(cls, state: dict[str, Any], handed: Any) -> Self:
        encoder = cls.__new__(cls)
        encoder.__setstate__(state | {"model": getattr(handed, "model", handed or state["model"])})
        return encoder

    __getstate__ = __saved__

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._open(state["model"], state["weights"], state["revision"])
        if state["fingerprint"] not in self._network.fingerprints:
            raise InputError(
                f"the encoder in {brief(self.model)} is not the one that the model learned "
                "with: its checksum differs"
            )
        self._adopt(Settings(**{name: state[name] for name in Settings._fields if name in state}))

    def __deepcopy__(self, memo: object) -> Self:
        return self


def _shared(a: list[int], b: list[int]) -> int:
    """With how many equal tokens two lists start."""
    pairs = enumerate(zip(a, b, strict=False))
    return next((place for place, (x, y) in pairs if x != y), min(len(a), len(b)))


def _pooled(tokens: Vectors, first: int, mode: str) -> Vectors:
    """One vector for the tokens from the first that counts."""
    counted = tokens[first:]
    match mode:
        case "cls":
            return counted[0]
        case "last":
            return counted[-1]
        case "max":
            return counted.max(axis=0)
        case "weightedmean":
            return np.average(counted, 0, np.arange(first, len(tokens)) + 1)
        case "mean_sqrt_len_tokens":
            return counted.sum(axis=0) / len(counted) ** 0.5
    return counted.mean(axis=0)


class _Network:
    """The graph and its tokeniser."""

    def __init__(self, graph: Path, vocabulary: Path, *external: Path) -> None:
        onnxruntime = require("onnxruntime", "encoder")
        options = onnxruntime.SessionOptions()
        # By default its threads spin between calls, and take the cores that learning needs.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        threads = os.environ.get("OMP_NUM_THREADS", "")
        options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
        tokenizers = require("tokenizers", "encoder")
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
            unlimited = json.loads(vocabulary.read_bytes()) | {"truncation": None, "padding": None}
            tokenizer = tokenizers.Tokenizer.from_str(json.dumps(unlimited))
        except Exception as error:  # ONNX Runtime's errors share no other base.
            cause = " ".join(str(error).split())
            raise InputError(f"the encoder {graph} cannot be loaded: {cause}") from None
        # From version 1.0 on, only a compiled tokeniser can encode.
        self.tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        # How many special tokens follow a text.
        around, empty = self.tokenizer.encode("a").ids, self.tokenizer.encode("").ids
        self.n_closing = len(empty) - _shared(around, empty)

        self._inputs = {wanted.name for wanted in self._session.get_inputs()}
        known = {"input_ids", "token_type_ids", "position_ids", "attention_mask"}
        if unknown := self._inputs - known:
            raise InputError(f"{graph} is not a text encoder: it needs {brief(min(unknown))}")
        outputs = {output.name: output for output in self._session.get_outputs()}
        self._output = outputs.get("sentence_embedding") or next(iter(outputs.values()))
        self.pools = self._output.name == "sentence_embedding" or len(self._output.shape) == 2

        data = graph.read_bytes()
        # A quantised graph scales by the whole batch, so one text would affect another.
        self._takes_batches = b"DynamicQuantize" not in data and "attention_mask" in self._inputs
        checksum = hashlib.sha256(data)
        checksum.update(vocabulary.read_bytes())
        self.fingerprints = [checksum.hexdigest()]  # Format 2 left out the external data.
        for path in external:
            with path.open("rb") as file:
                checksum.update(hashlib.file_digest(file, "sha256").digest())
        self.fingerprints.append(checksum.hexdigest())

    def run(self, windows: list[Window]) -> Iterator[tuple[Window, Vectors]]:
        """Each window, in any order, with a row for each token, or one vector if `pools`."""
        waiting = sorted(windows, key=lambda window: len(window.ids))
        while waiting:
            longest = max(len(waiting[-1].ids), 1)
            count = max(_TOKENS_A_RUN // longest, 1) if self._takes_batches else 1
            batch = waiting[-count:]
            del waiting[-count:]
            ids, types, mask = np.zeros((3, len(batch), longest), np.int64)
            for row, window in enumerate(batch):
                size = len(window.ids)
                ids[row, :size], types[row, :size], mask[row, :size] = window.ids, window.types, 1
            known = {
                "input_ids": ids,
                "token_type_ids": types,
                "position_ids": np.maximum(mask.cumsum(axis=1) - 1, 0),
                "attention_mask": mask,
            }
            inputs = {name: known[name] for name in self._inputs}
            (outputs,) = self._session.run([self._output.name], inputs)
            for window, output in zip(batch, outputs, strict=True):
                yield window, output if self.pools else output[: len(window.ids) or 1]


def _network(*paths: Path) -> _Network:
    return _opened(paths, tuple(path.stat().st_mtime_ns for path in paths))


@functools.lru_cache(maxsize=2)
def _opened(paths: tuple[Path, ...], versions: tuple[int, ...]) -> _Network:
    """Loaded models share a network, until its files change."""
    return _Network(*paths)


def _external(graph: Path) -> list[str]:
    """The files beside a graph that hold its weights, as they must if they are over 2 GB."""
    data = graph.read_bytes()
    names = {data[at.end() : at.end() + at[1][0]] for at in _LOCATION.finditer(data)}
    return sorted(check_name(name.decode(errors="replace")) for name in names)
