"""The programs that may call the server. A row issues a secret, and a row without one revokes."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from tablehealth.history.credentials import Credential, hashed
from tablehealth.history.side_table import SideTable
from tablehealth.history.tables import Tables
from tablehealth.warehouse.session import Session

TRIGGER_SCOPE = "SCOPE_DATACHECKS_TRIGGER"
STATUS_SCOPE = "SCOPE_STATUS_READ"
SILENCE_SCOPE = "SCOPE_CHECKS_SILENCE"
SCOPES = {
    TRIGGER_SCOPE: "Run on-demand checks",
    STATUS_SCOPE: "Read where each table stands",
    SILENCE_SCOPE: "Silence and un-silence ordinary checks, and mark tables never stale",
}
CLIENT_ID = re.compile(r"th_[0-9a-f]{24}")


@dataclass(frozen=True)
class Client:
    client_id: str
    name: str
    scopes: tuple[str, ...]
    created_by: str
    created_at: datetime
    revoked_at: datetime | None = None


class Clients:
    def __init__(self, session: Session, tables: Tables) -> None:
        self._store = SideTable(session, tables, tables.clients)

    def read(self) -> dict[str, Credential[Client]]:
        """By id, oldest first, with the revoked ones."""
        columns = "client_id, name, scopes, secret_hash, actor, recorded_at"
        rows = self._store.rows(columns, "recorded_at")
        revoked = {client_id: at for client_id, _, _, secret, _, at in rows if not secret}
        found = {}
        for client_id, name, scopes, secret, actor, at in (row for row in rows if row[3]):
            client = Client(
                client_id, name, tuple(scopes.split()), actor, at, revoked.get(client_id)
            )
            found[client_id] = Credential(client, secret, client_id in revoked)
        return found

    def issue(self, name: str, scopes: Sequence[str], actor: str) -> tuple[str, str]:
        """Return a new id and its secret. To be called after `read`."""
        client_id, secret = f"th_{secrets.token_hex(12)}", secrets.token_hex(32)
        self._store.append(client_id, name, " ".join(scopes), hashed(secret), actor)
        return client_id, secret

    def revoke(self, client: Client, actor: str) -> None:
        self._store.append(client.client_id, client.name, None, None, actor)
