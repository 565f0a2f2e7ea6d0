"""A named target of profiles.yml, with the secrets that must never be shown."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from tablehealth.warehouse.adapter import Adapter
from tablehealth.warehouse.faults import Fault, WarehouseError


def scrubbed(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        # A password of a letter or two is also part of many words.
        pattern = re.escape(secret) if len(secret) > 3 else rf"(?<!\w){re.escape(secret)}(?!\w)"
        text = re.sub(pattern, "*****", text)
    return text


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    adapter: Adapter
    secrets: frozenset[str] = field(default=frozenset(), repr=False)

    def scrub(self, text: str) -> str:
        return scrubbed(text, self.secrets)

    def explain(self, error: Exception, *, connecting: bool) -> WarehouseError:
        """A driver's error, named by the adapter and with secrets masked."""
        if isinstance(error, ImportError):
            extra = self.adapter.type
            cause = f"the driver for {extra} can't be loaded: {error}"
            fix = f"Install the extra: pip install 'tablehealth[{extra}]'"
            return WarehouseError(cause, fix, fault=Fault.NEEDS_PERSON)
        if not isinstance(error, WarehouseError):
            error = self.adapter.explain(error, connecting=connecting)
        cause, fix, _ = error.problems[0]
        if connecting:
            cause = f"can't connect to the target `{self.name}`: {cause}"
        withheld = self.scrub(error.withheld)
        return WarehouseError(
            self.scrub(cause), self.scrub(fix), fault=error.fault, withheld=withheld
        )
