"""A sentence encoder's files, in a folder or on the Hugging Face hub, and what they prescribe."""

from __future__ import annotations

import json
import logging
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from online_tk.utils.errors import InputError, brief, require

# Each way to pool, and its key in the earlier configurations of sentence-transformers.
POOLINGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "last": "pooling_mode_lasttoken",
}
_HUB_NAME = re.compile(r"\w[-\w.]*/\w[-\w.]*")
_USUAL_LENGTH = 512
_NO_LIMIT = 1_000_000  # transformers writes 1e30 for a tokeniser that has none.

_log = logging.getLogger("online_tk")


class MissingFile(InputError):
    """The model is there, and has no such file."""


class MissingModel(InputError):
    """The hub has no such model, or does not let this user see it."""


class Files(NamedTuple):
    """A model: the absolute path of its folder, or its name and revision on the hub."""

    model: str
    revision: str | None = None

    @property
    def is_folder(self) -> bool:
        return os.path.isabs(self.model)

    def path(self, name: str, *, announce: bool = True) -> Path:
        """One of its files, from the folder, the hub's cache or the hub."""
        missing = MissingFile(f"the encoder {brief(self.model)} has no {name}")
        if self.is_folder:
            if not Path(self.model, name).is_file():
                raise MissingFile(f"the encoder's folder {self.model} has no {name}")
            return Path(self.model, name)
        hub = require("huggingface_hub", "encoder")
        try:
            found = hub.try_to_load_from_cache(self.model, name, revision=self.revision)
            if found is None:
                if announce:
                    self._announce(name)
                found = hub.hf_hub_download(self.model, name, revision=self.revision)
                if not announce:
                    self._announce(name)
        except Exception as error:  # The errors of its HTTP client share no other base.
            response = getattr(error, "response", getattr(error.__cause__, "response", None))
            status = getattr(response, "status_code", None)
            no_model = (hub.errors.RepositoryNotFoundError, hub.errors.RevisionNotFoundError)
            if isinstance(error, no_model) or status in (401, 403):
                raise MissingModel(
                    f"the encoder {brief(self.model)} is not a folder, and the Hugging Face hub "
                    "has no such model or revision, or wants a login for it"
                ) from None
            if status == 404 or (hub.constants.HF_HUB_OFFLINE and not announce):
                raise missing from None
            cause = f"it answered {status}" if status else " ".join(str(error).split())
            raise InputError(
                f"the encoder {brief(self.model)} is not a folder, and its {name} could not be had "
                f"from the Hugging Face hub: {cause}"
            ) from None
        if not isinstance(found, str):  # The cache knows that there is no such file.
            raise missing
        return Path(found)

    def _announce(self, name: str) -> None:
        notice = "downloading %s of the encoder %s from the Hugging Face hub"
        _log.warning(notice, name, brief(self.model))

    def json(self, name: str, kind: type = dict) -> Any:
        """The settings in a file that a model may lack. Failing to ask is not lacking it."""
        try:
            path = self.path(name, announce=False)
        except MissingFile:
            return kind()
        try:
            settings = json.loads(path.read_bytes())
        except ValueError as error:
            raise InputError(f"{path} is not JSON: {error}") from None
        if not isinstance(settings, kind):
            raise InputError(f"{path} does not hold an encoder's settings")
        return settings


class Settings(NamedTuple):
    """All that decides a vector, apart from the network. The defaults are those of format 2."""

    pooling: str  # Several are joined by "+", and so are their vectors.
    max_tokens: int
    prompt: str = ""
    truncate: bool = True
    pools_prompt: bool = True
    lowercase: bool = False
    normalize: bool = False


def prescribed(files: Files) -> tuple[Settings, list[str]]:
    """What sentence-transformers would do with a model, and the steps that `Settings` lacks."""
    config = files.json("config.json")
    home = _home(files, config.get("_name_or_path"))
    steps = {
        str(module.get("type")).rpartition(".")[2]: module.get("path")
        for module in home.json("modules.json", list)
        if isinstance(module, dict)
    }
    folder = str(steps.get("Pooling") or "1_Pooling")
    pooling = home.json(f"{check_name(folder)}/config.json")
    modes = pooling.get("pooling_mode") or [m for m, key in POOLINGS.items() if pooling.get(key)]
    modes = "+".join(map(str, modes)) if isinstance(modes, list) else str(modes)
    transformer = home.json("sentence_bert_config.json")
    prompts = home.json("config_sentence_transformers.json")
    settings = Settings(
        pooling=modes.replace("lasttoken", "last") or "mean",
        max_tokens=transformer.get("max_seq_length") or _length(home, config),
        prompt=(prompts.get("prompts") or {}).get(prompts.get("default_prompt_name")) or "",
        truncate=False,
        pools_prompt=bool(pooling.get("include_prompt", True)),
        lowercase=bool(transformer.get("do_lower_case")),
        normalize="Normalize" in steps,
    )
    return settings, sorted(steps.keys() - {"Transformer", "Pooling", "Normalize"})


def _home(files: Files, source: object) -> Files:
    """The model that has the settings: a conversion to ONNX often leaves them with its source."""
    if _has_settings(files) or not isinstance(source, str) or not _HUB_NAME.fullmatch(source):
        return files
    try:
        return Files(source) if _has_settings(Files(source)) else files
    except InputError as error:
        if not (files.is_folder or isinstance(error, MissingModel)):
            raise
        _log.warning(
            "the settings of %s, from which the encoder was converted, could not be had: to use "
            "them, put its modules.json, 1_Pooling and sentence_bert_config.json in the folder",
            brief(source),
        )
        return files


def _has_settings(files: Files) -> bool:
    others = ("1_Pooling/config.json", "sentence_bert_config.json")
    return bool(files.json("modules.json", list)) or any(map(files.json, others))


def _length(files: Files, config: dict[str, Any]) -> int:
    own = files.json("tokenizer_config.json").get("model_max_length")
    limits = own, config.get("max_position_embeddings")
    known = [limit for limit in limits if type(limit) is int and 0 < limit < _NO_LIMIT]
    return min(known, default=_USUAL_LENGTH)


def check_name(name: str) -> str:
    """Refuse a name that one of a model's files gives, if it leads out of the model's folder."""
    if Path(name).anchor or ".." in Path(name).parts:
        raise InputError(f"the encoder refers to {brief(name)}, which is outside its folder")
    return name
