"""A request's body, within its limits."""

import asyncio
from collections.abc import Mapping
from typing import Any

from fastapi import Request
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from starlette.requests import ClientDisconnect

from tablehealth.server.refusal import Refusal
from tablehealth.wording import listed, one_line

MOST_BODY_BYTES = 2**20
_BODY_SECONDS = 30


async def read_body(request: Request) -> bytes:
    """Not by FastAPI, which parses before it asks for the token, and whose 413 is not JSON."""
    too_large = Refusal(413, f"a body can have at most {MOST_BODY_BYTES:,} bytes")
    if int(request.headers.get("Content-Length", 0)) > MOST_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MOST_BODY_BYTES:
                    raise too_large
    except TimeoutError, ClientDisconnect:
        raise Refusal(408, f"the body did not arrive within {_BODY_SECONDS} seconds") from None
    return bytes(body)


def read_json(body: bytes) -> Any:
    try:
        return from_json(body)
    except ValueError as error:
        raise Refusal(400, f"the body is not JSON: {error}") from None


def as_model[M: BaseModel](model: type[M], document: Any, hints: Mapping[int, str] = {}) -> M:
    """`hints` follow the news of an unknown key, by how deep it stands."""

    def described(problem: Mapping[str, Any]) -> str:
        place, cause = problem["loc"], problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            cause = "unknown key" + hints.get(len(place), "")
        return f"{one_line('.'.join(map(str, place)), 100) or 'the body'}: {cause}"

    try:
        return model.model_validate(document)
    except ValidationError as error:
        problems = [described(each) for each in error.errors(include_input=False)]
        raise Refusal(400, listed(problems, 5, "; ")) from None
