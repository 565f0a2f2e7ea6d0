"""The OpenAPI description, and a page of it that needs no script and no other host."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from jinja2 import Environment
from pydantic import BaseModel, Field, TypeAdapter

from tablehealth.history.clients import SCOPES, TRIGGER_SCOPE
from tablehealth.remote import TOKEN_PATH
from tablehealth.server.oauth import Token, TokenRequest
from tablehealth.server.reply import TriggerResponse
from tablehealth.server.request import TriggerRequest

_SCHEMAS = "#/components/schemas/"
_FAILURES = {
    400: "The body is wrong",
    401: "The credentials are missing, wrong, expired or revoked",
    408: "The body came too slowly",
    413: "The body is too large",
    429: "Throttled. `Retry-After` has the seconds to wait",
    503: "The warehouse can't be reached",
}


class Error(BaseModel):
    message: str
    error: str = Field("", description="OAuth's code, where the credentials are concerned.")
    error_description: str = ""


def _content(model: type, media_type: str = "application/json") -> dict[str, Any]:
    return {"content": {media_type: {"schema": {"$ref": _SCHEMAS + model.__name__}}}}


def _route(
    body: dict[str, Any] | None, reply: type, failures: dict[int, str], security: list[Any]
) -> dict[str, Any]:
    responses = {200: {"description": "Success", **_content(reply)}}
    for status, meaning in sorted(failures.items()):
        responses[status] = {"description": meaning, **_content(Error)}
    extra = {"security": security} | ({"requestBody": {"required": True, **body}} if body else {})
    return {"responses": responses, "openapi_extra": extra}


TOKEN = _route(
    _content(TokenRequest, "application/x-www-form-urlencoded"),
    Token,
    _FAILURES,
    [{}, {"basic": []}],
)


def guarded(scope: str, body: type | None, reply: type) -> dict[str, Any]:
    failures = {
        403: "The token lacks the scope, or the check is protected",
        404: "Nothing matches a name",
    }
    return _route(
        _content(body) if body else None, reply, _FAILURES | failures, [{"oauth": [scope]}]
    )


TRIGGER = guarded(TRIGGER_SCOPE, TriggerRequest, TriggerResponse)


def complete(spec: dict[str, Any], others: Sequence[type]) -> None:
    """Add what the routes refer to."""
    models = TokenRequest, Token, TriggerRequest, TriggerResponse, *others, Error
    _, schemas = TypeAdapter.json_schemas(
        [(model, "validation", TypeAdapter(model)) for model in models],
        ref_template=_SCHEMAS + "{model}",
    )
    flow = {"tokenUrl": TOKEN_PATH, "scopes": SCOPES}
    spec["components"] = {
        "schemas": schemas["$defs"],
        "securitySchemes": {
            "basic": {"type": "http", "scheme": "basic"},
            "oauth": {"type": "oauth2", "flows": {"clientCredentials": flow}},
        },
    }


def page(spec: dict[str, Any]) -> str:
    template = files(__package__).joinpath("openapi.html").read_text(encoding="utf-8")
    return Environment(autoescape=True).from_string(template).render(spec=spec)
