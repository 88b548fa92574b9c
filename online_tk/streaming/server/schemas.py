"""The bodies and answers of the routes, for the OpenAPI description."""

from __future__ import annotations

from typing import Any

from online_tk.streaming.server.requests import MAX_BATCH, MAX_BODY

Schema = dict[str, Any]

_ID = {"type": ["string", "number"]}
_ECHOED_ID = {"type": ["string", "number", "null"]}
_LABEL = {"type": ["string", "number", "boolean", "array"], "items": {}}
_PROBABILITIES = {"type": "object", "additionalProperties": {"type": "number"}}


def _object(required: list[str], **properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": required}


_EXAMPLE: dict[str, Schema] = {
    "id": _ID,
    "text": {"type": "string"},
    "tree": {"type": ["string", "array"]},
}
RECORD = _object([], **_EXAMPLE) | {"examples": [{"id": "t1", "text": "Where is my card?"}]}
LABELLED = _object([], **_EXAMPLE, label=_LABEL) | {"examples": [{"id": "t1", "label": "card"}]}
ANSWER = _object(
    ["id", "n"],
    id=_ID,
    label={"type": ["string", "number", "boolean", "null"]},
    probabilities=_PROBABILITIES,
    unsure={"type": "boolean", "description": "With --confidence or --precision."},
    ask={"type": "boolean", "description": "With --ask."},
    labels={"type": "array", "items": {}, "description": "From a multi-label model."},
    value={"type": "number", "description": "From a regressor."},
    score={"type": "number", "description": "From a one-class model."},
    n={"type": "integer"},
)
LEARNED = _object(
    ["id", "status"], id=_ECHOED_ID, status={"enum": ["learned", "corrected", "repeated"]}
)
FORGOTTEN = _object(["id", "forgotten"], id=_ECHOED_ID, forgotten={"type": "boolean"})
EXPLANATION = _object(["id"], id=_ECHOED_ID) | {"description": "As explain --json prints it."}

_REFUSALS = {
    400: "The body is not JSON in UTF-8.",
    401: "The token is missing or wrong.",
    403: "The request came from a web page, or names another host.",
    404: "No recent example has this id.",
    408: "The body did not arrive in time.",
    409: "The id has been learned, and the model cannot correct it.",
    413: f"The body is over {MAX_BODY >> 20} MiB, or has more than {MAX_BATCH:,} records.",
    415: "The content type is not application/json.",
    422: "A record cannot be used.",
    503: "The server is overloaded, or cannot write to its disk. Try again.",
}


def operation(request: Schema, response: Schema) -> Schema:
    """A route that takes one record or a list, and answers in kind."""
    error = _json(_object(["error"], error={"type": "string"}))
    responses = {str(status): {"description": why} | error for status, why in _REFUSALS.items()}
    return {
        "requestBody": {"required": True} | _json(_one_or_many(request)),
        "responses": {"200": _json(_one_or_many(response))} | responses,
    }


def _one_or_many(schema: Schema) -> Schema:
    return {"oneOf": [schema, {"type": "array", "items": schema, "maxItems": MAX_BATCH}]}


def _json(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}
