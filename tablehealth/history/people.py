"""The one list of people. Each change is a new row, and a person's newest row counts."""

import json
import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from tablehealth.history.credentials import Credential, hashed
from tablehealth.history.side_table import SideTable
from tablehealth.history.tables import Tables
from tablehealth.warehouse.session import Session

PASSWORD = re.compile(r"[A-Za-z0-9_-]{32}")


class Role(StrEnum):
    VIEWER = "viewer"
    EDITOR = "editor"
    ADMIN = "admin"
    REVOKED = "revoked"


@dataclass(frozen=True)
class Person:
    email: str
    role: Role
    logins: tuple[str, ...] = ()

    def answers_to(self, login: str) -> bool:
        return login.casefold() in (each.casefold() for each in (self.email, *self.logins))


class People:
    def __init__(self, session: Session, tables: Tables) -> None:
        self._store, self._revision = SideTable(session, tables, tables.people), 0

    def read(self) -> list[Person]:
        return [each.holder for each in self._newest()]

    def credentials(self) -> dict[str, Credential[Person]]:
        """By the hash of each password that is still good."""
        return {c.secret_hash: c for c in self._newest() if c.secret_hash and not c.revoked}

    def put(self, people: Sequence[Person], actor: str, password: str | None = None) -> None:
        """To be called after `read`."""
        self._revision += 1
        for person in people:
            own = person.email, person.role, json.dumps(person.logins)
            self._store.append(*own, password and hashed(password), actor, self._revision)

    def _newest(self) -> Iterable[Credential[Person]]:
        rows = self._store.rows(
            "email, role, logins, secret_hash, revision", "revision, recorded_at"
        )
        self._revision = max((row[4] for row in rows), default=0)
        return {
            email.casefold(): Credential(
                Person(email, Role(role), tuple(json.loads(logins))), secret, role == Role.REVOKED
            )
            for email, role, logins, secret, _ in rows
        }.values()


def new_password() -> str:
    return secrets.token_urlsafe(24)


def admins_among(people: Iterable[Person]) -> list[Person]:
    return [person for person in people if person.role is Role.ADMIN]
