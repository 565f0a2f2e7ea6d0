"""The people who are signed in to the pages."""

import hmac
import secrets
from dataclasses import dataclass, field

from tablehealth.history.credentials import hashed
from tablehealth.history.people import PASSWORD, Person, Role
from tablehealth.server.allowance import Allowance
from tablehealth.server.live import LiveProject
from tablehealth.server.roster import Failures, Roster
from tablehealth.server.tokens import Tokens

_VISIT_SECONDS = 12 * 3_600
_INVITATION_SECONDS = 600
_FREE_LOOK_UPS_A_MINUTE = 100


@dataclass
class Visit:
    password_hash: str | None
    """None for whoever started the server. A new password ends the visits made with the old one."""
    news: list[tuple[str, str]] = field(default_factory=list)


class Visitors:
    def __init__(self, live: LiveProject) -> None:
        self._live, self._key = live, secrets.token_bytes()
        billed = live.current().serving.history_is_billed
        look_ups = None if billed else Allowance(_FREE_LOOK_UPS_A_MINUTE, 60)
        self.roster = Roster(lambda: live.current().serving.users(), look_ups)
        self.visits = Tokens[Visit](_VISIT_SECONDS)
        self._invitations = Tokens[Visit](_INVITATION_SECONDS)
        self._failures = Failures()

    def sign_in(self, email: str, password: str, address: str) -> str | None:
        """Return the visit's token. Only what looks like a password can cost a look-up."""
        key = hashed(password)
        person = self.roster.sign_in(key, password) if PASSWORD.fullmatch(password) else None
        if person and person.email.casefold() == email.casefold():
            return self.visits.issue(Visit(key))
        self._failures.note(address)
        return None

    def invite(self) -> str:
        return self._invitations.issue(Visit(None))

    def accept(self, invitation: str) -> str | None:
        visit = self._invitations.end(invitation)
        return self.visits.issue(visit) if visit else None

    def person(self, visit: Visit, known_for: float) -> Person | None:
        """As the list had them at most this many seconds ago."""
        if visit.password_hash:
            return self.roster.active(visit.password_hash, known_for)
        person = self._live.current().serving.operator()
        return None if person.role is Role.REVOKED else person

    def csrf(self, cookie: str) -> str:
        """What a form must carry. Another site can't read it, and can't make it."""
        return hmac.new(self._key, cookie.encode(), "sha256").hexdigest()
