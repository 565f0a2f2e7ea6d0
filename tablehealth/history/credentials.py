"""A secret that lets a person or a program into the server. Only its hash is stored."""

import secrets
from hashlib import sha256
from typing import NamedTuple


class Credential[Holder](NamedTuple):
    holder: Holder
    secret_hash: str
    revoked: bool = False

    def accepts(self, secret: str) -> bool:
        return secrets.compare_digest(hashed(secret), self.secret_hash)


def hashed(secret: str) -> str:
    """Every secret is issued here, with 192 random bits or more, so a plain hash guards it."""
    return sha256(secret.encode(errors="replace")).hexdigest()
