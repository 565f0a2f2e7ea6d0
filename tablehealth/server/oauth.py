"""The client-credentials grant of RFC 6749, and the bearer tokens of RFC 6750."""

import base64
from typing import Literal, NamedTuple
from urllib.parse import parse_qsl, unquote_plus

from pydantic import BaseModel, Field

from tablehealth.history.clients import CLIENT_ID, Client
from tablehealth.server.refusal import Refusal
from tablehealth.server.roster import Failures, Roster
from tablehealth.server.tokens import Tokens

_REALM = 'realm="tablehealth"'


class Grant(NamedTuple):
    client_id: str
    scopes: frozenset[str]


class TokenRequest(BaseModel):
    """The id and the secret may be sent by Basic authentication instead."""

    grant_type: Literal["client_credentials"]
    client_id: str = ""
    client_secret: str = ""
    scope: str = Field("", description="Separated by spaces. By default all that the client has.")


class Token(BaseModel):
    access_token: str
    token_type: Literal["Bearer"] = "Bearer"
    expires_in: int = Field(description="In seconds.")
    scope: str


class Authority:
    def __init__(self, roster: Roster[Client], token_seconds: int) -> None:
        self._roster, self._tokens = roster, Tokens[Grant](token_seconds)
        self._failures = Failures()

    def issue(self, body: bytes, authorization: str, address: str) -> Token:
        form = _read_form(body)
        client = self._sign_in(*_credentials(form, authorization), address)
        scopes = form.scope.split() or client.scopes
        if not set(scopes) <= set(client.scopes):
            message = f"the client's scopes are only: {' '.join(client.scopes)}"
            raise Refusal(400, message, error="invalid_scope")
        return Token(
            access_token=self._tokens.issue(Grant(client.client_id, frozenset(scopes))),
            expires_in=self._tokens.seconds,
            scope=" ".join(scopes),
        )

    def grant(self, authorization: str) -> Grant:
        """From memory alone."""
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer":
            message = "a bearer token from /oauth2/token is needed"
            raise Refusal(401, message, headers={"WWW-Authenticate": f"Bearer {_REALM}"})
        if not (grant := self._tokens.find(token.strip())):
            raise _bad_token(401, "the token is unknown, or has expired", "invalid_token")
        return grant

    def require(self, grant: Grant, scope: str) -> Client:
        if not (client := self._roster.active(grant.client_id)):
            raise _bad_token(401, "the client has been revoked", "invalid_token")
        if scope not in grant.scopes:
            raise _bad_token(403, f"the token lacks the scope {scope}", "insufficient_scope")
        return client

    def _sign_in(self, client_id: str, secret: str, address: str) -> Client:
        if CLIENT_ID.fullmatch(client_id) and (client := self._roster.sign_in(client_id, secret)):
            return client
        self._failures.note(address)
        message = "the client's id or secret is wrong, or it has been revoked"
        challenge = {"WWW-Authenticate": f"Basic {_REALM}"}
        raise Refusal(401, message, error="invalid_client", headers=challenge)


def _read_form(body: bytes) -> TokenRequest:
    pairs = parse_qsl(body.decode(errors="replace"))
    form = dict(pairs)
    if len(form) < len(pairs):
        raise _bad_request("a parameter is given twice")
    if "grant_type" not in form:
        raise _bad_request("send a URL-encoded form with grant_type=client_credentials")
    if form["grant_type"] != "client_credentials":
        raise Refusal(400, "only client_credentials is granted", error="unsupported_grant_type")
    return TokenRequest.model_validate(form)


def _credentials(form: TokenRequest, authorization: str) -> tuple[str, str]:
    scheme, _, encoded = authorization.partition(" ")
    if scheme.lower() != "basic":
        return form.client_id, form.client_secret
    try:
        client_id, secret = map(unquote_plus, base64.b64decode(encoded).decode().split(":", 1))
    except ValueError:
        client_id = secret = ""
    # Some libraries send the same in both places.
    if form.client_id not in ("", client_id) or form.client_secret not in ("", secret):
        raise _bad_request("the form and the Authorization header disagree")
    return client_id, secret


def _bad_request(message: str) -> Refusal:
    return Refusal(400, message, error="invalid_request")


def _bad_token(status: int, message: str, error: str) -> Refusal:
    challenge = {"WWW-Authenticate": f'Bearer {_REALM}, error="{error}"'}
    return Refusal(status, message, error=error, headers=challenge)
