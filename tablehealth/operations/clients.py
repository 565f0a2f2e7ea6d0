"""Issue, list and revoke the credentials of the programs that call the server."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tablehealth.config.config import Config
from tablehealth.errors import ConfigError
from tablehealth.history.clients import SCOPES, Client, Clients
from tablehealth.history.people import Role
from tablehealth.operations.connecting import writable_history
from tablehealth.operations.people import actor_of
from tablehealth.results import NewClient
from tablehealth.wording import listed, suggest

_NAME = re.compile(r"\w[\w .@-]{0,99}")
_SCOPE = re.compile(r"SCOPE_[A-Z0-9_]{1,100}")


def create_client(config: Config, name: str, scopes: Sequence[str]) -> NewClient:
    if not _NAME.fullmatch(name):
        fix = "Use up to 100 letters, digits, spaces and `_.@-`."
        raise ConfigError(f"`{name}` can't be a client's name", fix)
    scopes = list(dict.fromkeys(word for each in scopes for word in re.findall(r"[^\s,]+", each)))
    fix = f"The server knows {listed(list(SCOPES))}."
    if not scopes:
        raise ConfigError("a client needs a scope", fix)
    if wrong := [scope for scope in scopes if not _SCOPE.fullmatch(scope)]:
        raise ConfigError(f"`{wrong[0]}` is not a scope", fix)
    with _as_admin(config, "create a client") as (store, actor):
        if any(each.name == name for each in _active(store)):
            fix = "Choose another name, or revoke that one first."
            raise ConfigError(f"there is already a client `{name}`", fix)
        return NewClient(name, scopes, *store.issue(name, scopes, actor))


def list_clients(config: Config) -> list[Client]:
    with _as_admin(config, "list the clients") as (store, _):
        return [each.holder for each in store.read().values()]


def revoke_client(config: Config, name_or_id: str) -> list[Client]:
    """Two admins at once can give two clients one name. Then both go."""
    with _as_admin(config, "revoke a client") as (store, actor):
        active = _active(store)
        meant = [each for each in active if name_or_id in (each.name, each.client_id)]
        if not meant:
            fix = suggest(name_or_id, (each.name for each in active))
            raise ConfigError(f"there is no active client `{name_or_id}`", fix)
        for client in meant:
            store.revoke(client, actor)
        now = store.read()
    return [now[client.client_id].holder for client in meant]


@contextmanager
def _as_admin(config: Config, doing: str) -> Iterator[tuple[Clients, str]]:
    with writable_history(config) as history:
        actor = actor_of(config, history)
        actor.require(Role.ADMIN, doing)
        yield history.clients(), actor.name


def _active(store: Clients) -> list[Client]:
    return [each.holder for each in store.read().values() if not each.revoked]
