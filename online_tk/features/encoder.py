"""A sentence encoder in ONNX form, from a folder or from the Hugging Face hub."""

from __future__ import annotations

import functools
import hashlib
import json
import logging
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from river import base

from online_tk.utils.errors import InputError, brief, require

WEIGHTS = "onnx/model.onnx"
# Each way to pool, and its key in a sentence-transformers configuration.
_POOLINGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "last": "pooling_mode_lasttoken",
    "mean": "pooling_mode_mean_tokens",
}
_MAX_TOKENS = 512
# No token has nearly this many characters, so the rest of a long text need not be tokenised.
_CHARACTERS_A_TOKEN = 50

_log = logging.getLogger("online_tk")


class SentenceEncoder(base.Base):
    """Turns texts into vectors with a transformer in ONNX form. It needs the extra `encoder`.

    Files that are not in the hub's cache are downloaded once, with a warning to the logger
    `online_tk`. A model file holds the encoder's name, revision and checksum, but not its weights;
    if the folder has moved, use `tk.load(path, encoder="new/folder")`.

    Parameters
    ----------
    model
        A folder, or a model's name on the hub, such as "Xenova/all-MiniLM-L6-v2". It must have
        tokenizer.json and the weights.
    weights
        The ONNX file within it, such as "onnx/model_quantized.onnx".
    pooling
        "mean", "cls", "max" or "last". By default, what 1_Pooling/config.json prescribes, in this
        model or in the one that it was converted from; failing that, the mean. A graph that has
        the output `sentence_embedding` does its own pooling.
    max_tokens
        The rest of a longer text is left out. By default, the limit that the model prescribes.
    revision
        A branch, tag or commit on the hub.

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
    ) -> None:
        if not isinstance(model, (str, os.PathLike)):
            raise InputError(f"an encoder is a folder or a model's name, not {brief(model)}")
        if pooling is not None and pooling not in _POOLINGS:
            raise InputError(f"pooling must be one of {', '.join(_POOLINGS)}, not {brief(pooling)}")
        if max_tokens is not None and (type(max_tokens) is not int or max_tokens < 3):
            raise InputError(f"max_tokens must be a whole number above 2, not {brief(max_tokens)}")
        require("onnxruntime", "encoder")
        # A saved model is loaded from other folders too.
        is_folder = isinstance(model, os.PathLike) or os.path.isdir(model)
        self.model = os.path.abspath(model) if is_folder else os.fspath(model)
        self.weights = weights
        graph = _file(self.model, weights, revision)
        # The hub's cache keeps a file under the commit that it belongs to.
        self.revision = None if is_folder else graph.parents[weights.count("/")].name
        self._network = _network(graph, _file(self.model, "tokenizer.json", self.revision))
        self.pooling = pooling or self._prescribed_pooling()
        self.max_tokens = max_tokens or self._prescribed_length()
        self._tokenizer = self._network.tokenizer_for(self.max_tokens)

    @property
    def fingerprint(self) -> str:
        """A SHA-256 checksum of the weights and the tokeniser."""
        return self._network.fingerprint

    def encode(self, texts: list[str]) -> NDArray[np.float32]:
        """A row for each text."""
        # A quantised graph scales by the whole batch, so one text would affect another.
        if len(texts) > 1 and self._network.is_quantized:
            return np.concatenate([self.encode([text]) for text in texts])
        longest = self.max_tokens * _CHARACTERS_A_TOKEN
        tokens = self._tokenizer.encode_batch([text[:longest] for text in texts])
        mask = np.array([text.attention_mask for text in tokens], np.int64)
        known = {
            "input_ids": np.array([text.ids for text in tokens], np.int64),
            "token_type_ids": np.array([text.type_ids for text in tokens], np.int64),
            "position_ids": np.maximum(mask.cumsum(axis=1) - 1, 0),
            "attention_mask": mask,
        }
        session = self._network.session
        inputs = {wanted.name: known[wanted.name] for wanted in session.get_inputs()}
        (vectors,) = session.run([self._network.output], inputs)
        return vectors if vectors.ndim == 2 else _pooled(vectors, mask, self.pooling)

    def _prescribed_pooling(self) -> str:
        settings = self._settings("1_Pooling/config.json")
        chosen = (name for name, key in _POOLINGS.items() if settings.get(key))
        return next(chosen, "mean")

    def _prescribed_length(self) -> int:
        stated = self._settings("sentence_bert_config.json").get("max_seq_length")
        own = self._network.tokenizer.truncation
        return int(stated or (own.max_length if own else _MAX_TOKENS))

    def _settings(self, name: str) -> dict[str, Any]:
        """One of sentence-transformers' files, which a conversion to ONNX often leaves behind."""
        found = _optional(self.model, name, self.revision)
        if not found and self.revision is not None:
            source = _optional(self.model, "config.json", self.revision).get("_name_or_path")
            if isinstance(source, str) and not os.path.isabs(source):
                return _optional(source, name, None)
        return found

    def __saved__(self) -> dict[str, Any]:
        return {**self._arguments(), "fingerprint": self.fingerprint}

    @classmethod
    def __loaded__(cls, state: dict[str, Any], handed: Any) -> SentenceEncoder:
        arguments = dict(state)
        fingerprint = arguments.pop("fingerprint")
        if handed is not None:
            arguments["model"] = getattr(handed, "model", handed)
        encoder = cls(**arguments)
        if encoder.fingerprint != fingerprint:
            raise InputError(
                f"the encoder in {brief(encoder.model)} is not the one that the model learned "
                "with: its checksum differs"
            )
        return encoder

    def _arguments(self) -> dict[str, Any]:
        names = ("model", "weights", "pooling", "max_tokens", "revision")
        return {name: getattr(self, name) for name in names}

    def __reduce__(self) -> tuple[Any, ...]:
        return self.__loaded__, (self.__saved__(), None)

    def __deepcopy__(self, memo: object) -> SentenceEncoder:
        return self


class _Network(NamedTuple):
    session: Any
    output: str
    tokenizer: Any
    is_quantized: bool
    fingerprint: str

    def tokenizer_for(self, max_tokens: int) -> Any:
        tokenizers = require("tokenizers", "encoder")
        tokenizer = self.tokenizer.__copy__()
        tokenizer.truncation = tokenizers.Truncation(max_tokens)
        tokenizer.padding = tokenizers.Padding()  # To a batch's longest text, not a fixed length.
        return tokenizer.compile()


def _network(graph: Path, vocabulary: Path) -> _Network:
    return _opened(graph, vocabulary, (graph.stat().st_mtime_ns, vocabulary.stat().st_mtime_ns))


@functools.lru_cache(maxsize=2)
def _opened(graph: Path, vocabulary: Path, versions: tuple[int, int]) -> _Network:
    """Clones and loaded models share a network, until its files change."""
    onnxruntime = require("onnxruntime", "encoder")
    tokenizers = require("tokenizers", "encoder")
    options = onnxruntime.SessionOptions()
    # By default its threads spin between calls, and take the cores that learning needs.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    threads = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
    try:
        session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        tokenizer = tokenizers.Tokenizer.from_file(str(vocabulary))
    except Exception as error:  # ONNX Runtime's errors share no other base.
        cause = " ".join(str(error).split())
        raise InputError(f"the encoder {graph} cannot be loaded: {cause}") from None
    inputs = {wanted.name for wanted in session.get_inputs()}
    if unknown := inputs - {"input_ids", "token_type_ids", "position_ids", "attention_mask"}:
        raise InputError(f"{graph} is not a text encoder: it needs the input {brief(min(unknown))}")
    outputs = [output.name for output in session.get_outputs()]
    output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
    data = graph.read_bytes()
    checksum = hashlib.sha256(data)
    checksum.update(vocabulary.read_bytes())
    return _Network(session, output, tokenizer, b"DynamicQuantize" in data, checksum.hexdigest())


def _pooled(tokens: NDArray[Any], mask: NDArray[np.int64], pooling: str) -> NDArray[np.float32]:
    if pooling == "cls":
        return tokens[:, 0]
    if pooling == "last":
        return tokens[np.arange(len(tokens)), mask.sum(axis=1) - 1]
    present = mask[..., np.newaxis] > 0
    if pooling == "max":
        return tokens.max(axis=1, where=present, initial=-np.inf)
    return tokens.mean(axis=1, where=present)


def _file(model: str, name: str, revision: str | None, *, expected: bool = True) -> Path:
    """One of a model's files, from its folder, the hub's cache or the hub."""
    if os.path.isabs(model):
        path = Path(model, name)
        if not path.is_file():
            raise InputError(f"the encoder's folder {model} has no {name}")
        return path
    hub = require("huggingface_hub", "encoder")
    try:
        cached = hub.try_to_load_from_cache(model, name, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        if cached is not None:  # The cache knows that there is no such file.
            raise FileNotFoundError("there is no such file")
        notice = "downloading %s of the encoder %s from the Hugging Face hub"
        if expected:
            _log.warning(notice, name, brief(model))
        path = Path(hub.hf_hub_download(model, name, revision=revision))
        if not expected:
            _log.warning(notice, name, brief(model))
    except (OSError, ValueError, hub.errors.EntryNotFoundError) as error:
        cause = " ".join(str(error).split())
        raise InputError(
            f"the encoder {brief(model)} is not a folder, and its {name} could not be had from "
            f"the Hugging Face hub: {cause}"
        ) from None
    return path


def _optional(model: str, name: str, revision: str | None) -> dict[str, Any]:
    """The settings in a JSON file that a model may lack."""
    try:
        path = _file(model, name, revision, expected=False)
    except InputError:
        return {}
    try:
        return dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is not a JSON object: {error}") from None
