"""An answer other than 200."""

import math
from collections.abc import Mapping
from typing import Self

from starlette.exceptions import HTTPException

from tablehealth.errors import ConfigError, TablehealthError
from tablehealth.operations.people import NotAllowedError
from tablehealth.operations.selection import NotFoundError
from tablehealth.server.log import log

_STATUSES: dict[type, int] = {NotAllowedError: 403, NotFoundError: 404, ConfigError: 400}


class Refusal(Exception):
    def __init__(
        self, status: int, message: str, *, error: str = "", headers: Mapping[str, str] = {}
    ) -> None:
        """`error` is OAuth's code for it."""
        super().__init__(message)
        self.status, self.message, self.error, self.headers = status, message, error, headers

    @classmethod
    def throttled(cls, seconds: float) -> Self:
        wait = math.ceil(seconds)
        message = f"request throttled, retry after {wait} seconds"
        return cls(429, message, headers={"Retry-After": str(wait)})


def as_refusal(error: Exception, *, to_a_stranger: bool) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, HTTPException):
        return Refusal(error.status_code, error.detail.lower(), headers=error.headers or {})
    if not isinstance(error, TablehealthError):
        log.error("A call hit a bug of tablehealth's own", exc_info=error)
        return Refusal(500, "tablehealth hit a bug of its own")
    if type(error) in _STATUSES and not to_a_stranger:
        return Refusal(_STATUSES[type(error)], error.sentence)
    log.error("A call failed: %s", error.sentence)
    # Its text names hosts and logins.
    unavailable = "credentials can't be checked now, and the server's log says why"
    return Refusal(503, unavailable if to_a_stranger else error.sentence)
