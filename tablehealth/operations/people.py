"""Who is asking, what they may do, and the list of people."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from tablehealth.checks.fields import EMAIL
from tablehealth.config.config import Config
from tablehealth.errors import ConfigError
from tablehealth.history.people import People, Person, Role, admins_among, new_password
from tablehealth.history.store import History
from tablehealth.operations.connecting import connections, open_history, writable_history
from tablehealth.results import NewUser
from tablehealth.warehouse.faults import Fault, WarehouseError
from tablehealth.wording import listed, suggest


class NotAllowedError(ConfigError):
    """The asker's role doesn't reach that far."""


class Actor(NamedTuple):
    login: str
    name: str
    role: Role
    admins: Sequence[str]
    may_claim: bool = False
    """No admin could be the one who is asking, so this login may become one's."""

    def require(self, role: Role, doing: str) -> None:
        if self.role not in (role, Role.ADMIN):
            who = f"{self.name} is {'' if self.role is Role.REVOKED else 'only '}{_A[self.role]}"
            cause = f"only {_A[role]} can {doing}, and {who}"
            fix = f"The admins are: {listed(self.admins)}." if self.admins else ""
            if self.may_claim:
                claim = f"tablehealth user create {self.admins[0]} --role admin"
                fix += f" None has a login. If you are one, give yours with `{claim}`."
            raise NotAllowedError(cause, fix)


_A = {
    Role.VIEWER: "a viewer",
    Role.EDITOR: "an editor",
    Role.ADMIN: "an admin",
    Role.REVOKED: "revoked",
}


def listed_or_seeds(config: Config, people: People) -> list[Person]:
    return people.read() or _seeds(config)


def seed(config: Config, people: People) -> list[Person]:
    """The file's `admins` count only while the list is empty."""
    found = people.read()
    if not found and (found := _seeds(config)):
        people.put(found, "tablehealth.yml")
    return found


def actor_of(config: Config, history: History) -> Actor:
    return _asking(config, history, seed(config, history.people()))


def operator(config: Config, history: History) -> Actor:
    """Who the warehouse's login is. Nothing is written."""
    return _actor(history.current_user(), listed_or_seeds(config, history.people()))


def admins_of(config: Config, history: History) -> list[str]:
    try:
        return [each.email for each in admins_among(listed_or_seeds(config, history.people()))]
    except WarehouseError as error:
        if error.fault is not Fault.DENIED:
            raise
    return [each.email for each in config.settings.admins]  # The list has narrower grants.


def list_users(config: Config) -> list[Person]:
    with connections(config) as sessions:
        return listed_or_seeds(config, open_history(config, sessions).people())


def create_user(config: Config, email: str, role: str, logins: Sequence[str]) -> NewUser:
    if not EMAIL.fullmatch(email):
        raise ConfigError(f"`{email}` is not an email address")
    if role not in (roles := [each for each in Role if each is not Role.REVOKED]):
        raise ConfigError(f"there is no role `{role}`", suggest(role, roles))
    with _editing(config) as (store, people, actor):
        if not (actor.may_claim and role == Role.ADMIN):
            actor.require(Role.ADMIN, "create a user")
        before = next((each for each in people if each.email.casefold() == email.casefold()), None)
        logins = logins or (before.logins if before else ())
        if role == Role.ADMIN and not (logins or _can_act(people, actor.login)):
            logins = [actor.login]  # Or nobody could act as an admin from the command line.
        person, others = (
            Person(email, Role(role), tuple(logins)),
            [p for p in people if p is not before],
        )
        for other in others:
            if other.role is not Role.REVOKED and (
                taken := next(filter(other.answers_to, logins), None)
            ):
                raise ConfigError(f"the login `{taken}` is already that of {other.email}")
        _keep_an_admin(people, [*others, person], actor.login)
        store.put([person], actor.name, password := new_password())
    return NewUser(email, person.role, list(person.logins), password)


def revoke_user(config: Config, email: str) -> Person:
    with _editing(config) as (store, people, actor):
        actor.require(Role.ADMIN, "revoke a user")
        person = next((each for each in people if each.email.casefold() == email.casefold()), None)
        if not person:
            raise ConfigError(
                f"there is no user `{email}`", suggest(email, (p.email for p in people))
            )
        _keep_an_admin(people, [each for each in people if each is not person], actor.login)
        store.put([revoked := Person(person.email, Role.REVOKED, person.logins)], actor.name)
    return revoked


@contextmanager
def _editing(config: Config) -> Iterator[tuple[People, list[Person], Actor]]:
    with writable_history(config) as history:
        people = seed(config, store := history.people())
        yield store, people, _asking(config, history, people)


def _asking(config: Config, history: History, people: Sequence[Person]) -> Actor:
    if asker := config.choices.asker:
        admins = [person.email for person in admins_among(people)]
        return Actor(asker.name, asker.name, Role(asker.role), admins)
    return _actor(history.current_user(), people)


def _seeds(config: Config) -> list[Person]:
    return [Person(each.email, Role.ADMIN, each.logins) for each in config.settings.admins]


def _actor(login: str, people: Sequence[Person]) -> Actor:
    """A login that isn't listed can write to the history, and so is an editor."""
    known = sorted((p for p in people if p.answers_to(login)), key=lambda p: p.role is Role.REVOKED)
    admins = [person.email for person in admins_among(people)]
    role = Role.ADMIN if not admins else known[0].role if known else Role.EDITOR
    may_claim = not (known or _can_act(people, login))
    return Actor(login, known[0].email if known else login, role, admins, may_claim)


def _can_act(people: Sequence[Person], login: str) -> bool:
    """Whether an admin can. `login` shows if this warehouse knows people by their addresses."""
    return any(admin.logins or "@" in login for admin in admins_among(people))


def _keep_an_admin(before: Sequence[Person], after: Sequence[Person], login: str) -> None:
    if admins_among(before) and not admins_among(after):
        raise ConfigError(
            "that would leave no admin, and then everyone is one", "Create another first."
        )
    if _can_act(before, login) and not _can_act(after, login):
        fix = "Give another one theirs first, with `user create --login`."
        raise ConfigError("that would leave no admin who has a login", fix)
