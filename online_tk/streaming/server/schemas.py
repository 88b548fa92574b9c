"""The OpenAPI description: every route, with its bodies and its answers."""

from __future__ import annotations

from importlib import metadata
from typing import Any

from online_tk.streaming.server.requests import MAX_BATCH, MAX_BODY
from online_tk.streaming.tasks import Task

Schema = dict[str, Any]


def _of(*types: str, about: str | None = None) -> Schema:
    schema: Schema = {"type": types[0] if len(types) == 1 else list(types)}
    return schema if about is None else schema | {"description": about}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _by_name(values: Schema) -> Schema:
    return {"type": "object", "additionalProperties": values}


def _object(required: list[str] | None = None, **properties: Schema) -> Schema:
    """By default, every property is required."""
    required = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": required}


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


_TEXT = _of("string")
_NUMBER = _of("number")
_COUNT = _of("integer")
_NUMBERS = _by_name(_NUMBER)
_ID = _of("string", "number")
_ANY_ID = _of("string", "number", "null")
_CLASS = _of("string", "number", "boolean")
_ANY_CLASS = _of("string", "number", "boolean", "null")
_ANY_TEXT = _of("string", "null")
_FRAGMENTS = _list(_object(fragment=_TEXT, contribution=_NUMBER))
_TREE = {"oneOf": [_TEXT, _list({})]}
_SPANS = _list({}) | {"description": "One or two of [start, end], in characters of the text."}
_EVENTS = "answered learned joined expired unmatched rejected corrected forgotten relabelled"

_SCHEMAS = {
    "Changes": _by_name(_of("string", "number", "null", about="The new label. null drops it."))
    | {"minProperties": 1, "examples": [{"old": "new", "junk": None}]},
    "Answer": _object(
        ["id", "n"],
        id=_ID,
        n=_COUNT,
        label=_ANY_CLASS,
        probabilities=_NUMBERS,
        unsure=_of("boolean", about="With --confidence or --precision."),
        ask=_of("boolean", about="With --ask."),
        labels=_list(_CLASS) | {"description": "From a multi-label model."},
        value=_of("number", "null", about="From a regressor."),
        score=_of("number", about="From a ranker, a one-class model or a novelty detector."),
        flagged=_of("boolean", about="From a novelty detector."),
    ),
    "Learned": _object(id=_ANY_ID, status=_TEXT | {"enum": ["learned", "corrected", "repeated"]}),
    "Forgotten": _object(
        id=_ANY_ID,
        forgotten=_of("boolean", about="Whether any of the example was still held."),
        weight=_of("string", about="What became of the example's effect on the model.")
        | {"enum": ["removed", "stays", "unknown"]},
    ),
    "Classes": _object(classes=_list(_CLASS)),
    "Explanation": _object(
        id=_ANY_ID,
        label=_ANY_CLASS,
        rival=_ANY_CLASS,
        text=_TEXT,
        words=_list(_object(text=_TEXT, start=_COUNT, stop=_COUNT, share=_NUMBER, field=_ANY_TEXT)),
        lead=_NUMBER,
        rest=_NUMBER,
        probabilities=_NUMBERS,
        neighbors=_list(
            _object(similarity=_NUMBER, label={}, id=_ANY_ID, text=_ANY_TEXT, tree=_ANY_TEXT)
        ),
        fragments=_FRAGMENTS,
        parts=_NUMBERS,
        scores=_NUMBERS,
        bias=_NUMBERS,
        terms=_list(
            _object(
                kernel=_TEXT,
                weight=_NUMBER,
                scores=_NUMBERS,
                tree=_ANY_TEXT,
                shares=_by_name(_list(_NUMBER)),
                fragments_for=_FRAGMENTS,
                fragments_against=_FRAGMENTS,
            )
        ),
        supports=_list(
            _object(key=_COUNT, tree=_ANY_TEXT, label={}, similarity=_NUMBER, contribution=_NUMBER)
        ),
    ),
    "Health": _object(
        ["status"],
        status=_TEXT | {"enum": ["ok", "cannot save"]},
        **dict.fromkeys([*_EVENTS.split(), "waiting"], _COUNT),
    ),
    "Error": _object(error=_TEXT),
}

_REFUSALS = {
    400: "The body is not JSON in UTF-8.",
    401: "The token is missing or wrong.",
    403: "The request came from a web page, or with no token from a proxy or for another host.",
    404: "No example that is kept has this id.",
    408: "The body did not arrive in time.",
    409: "The id has been learned, and the model cannot correct it.",
    413: f"The body is over {MAX_BODY >> 20} MiB, or has more than {MAX_BATCH:,} records.",
    415: "The content type is not application/json.",
    422: "A record cannot be used.",
    500: "The model cannot be saved, or lacks something that it needs.",
    503: "The server is overloaded, or cannot write to its disk. Try again.",
}
# Each route's body, its answer and its meaning.
_POSTS = {
    "predict": ("Record", "Answer", "Answer. A record with an id is kept for its label."),
    "learn": ("Labelled", "Learned", "Learn a label, or replace one. 200: it survives a kill."),
    "forget": ("Record", "Forgotten", "Erase an example, or an id's. 200: it has left the disk."),
    "relabel": ("Changes", "Classes", "Rename, merge or drop classes. 200: it survives a kill."),
    "explain": ("Record", "Explanation", "Give the reasons for an example's answer, or an id's."),
}
_ONLY_FOR = {404: ("learn", "explain"), 409: ("learn",)}


def description(task: Task, *, has_token: bool) -> Schema:
    paths = {}
    for name, (body, answer, summary) in _POSTS.items():
        shape = _named if name == "relabel" else _one_or_many
        statuses = [status for status in _REFUSALS if name in _ONLY_FOR.get(status, _POSTS)]
        post = _operation(name, summary, _content(shape(answer)), statuses)
        paths[f"/{name}"] = {"post": post | {"requestBody": _content(shape(body), required=True)}}
    report = _content(_named("Health"))
    health = _operation(
        "health", "The status, which needs no token, and the counts.", report, [403]
    )
    health["responses"]["503"] = {"description": "Checkpoints fail."} | report
    text = {"content": {"text/plain": {"schema": _TEXT}}}
    paths["/health"] = {"get": health}
    paths["/metrics"] = {"get": _operation("metrics", "Figures for Prometheus.", text, [401, 403])}
    whole: Schema = {
        "openapi": "3.1.0",
        "info": {"title": "online-tk", "version": metadata.version("online_tk")},
        "paths": paths,
        "components": {"schemas": _records(task) | _SCHEMAS},
    }
    if has_token:
        whole["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        whole["security"] = [{"token": []}]
        health["security"] = [{}, {"token": []}]
    return whole


def _records(task: Task) -> dict[str, Schema]:
    """They have the fields that this model reads, and may have others."""
    spans = getattr(task.model, "spans", None)
    named = {str(name): _SPANS if name == spans else {} for name in task.named_fields}
    fields = {"id": _ID} | (named or {"text": _TEXT, "tree": _TREE})
    label = {"label": {"oneOf": [_CLASS, _list(_CLASS)]}}
    return {
        name: {"type": "object", "properties": own, "additionalProperties": True}
        for name, own in {"Record": fields, "Labelled": fields | label}.items()
    }


def _operation(name: str, summary: str, answer: Schema, statuses: list[int]) -> Schema:
    error = _content(_named("Error"))
    refusals = {str(status): {"description": _REFUSALS[status]} | error for status in statuses}
    responses = {"200": {"description": "The answer."} | answer} | refusals
    return {"operationId": name, "summary": summary, "responses": responses}


def _one_or_many(name: str) -> Schema:
    """A route that takes one record or a list answers in kind."""
    return {"oneOf": [_named(name), _list(_named(name)) | {"maxItems": MAX_BATCH}]}


def _content(schema: Schema, **more: Any) -> Schema:
    return {"content": {"application/json": {"schema": schema}}, **more}
