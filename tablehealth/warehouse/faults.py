"""Why a statement failed. An adapter names the fault; the caller splits, retries or stops."""

import re
from enum import Enum, auto

from tablehealth.errors import TablehealthError


class Fault(Enum):
    BAD_SQL = auto()  # Also a value that the SQL can't handle, and any unlisted code.
    MISSING = auto()  # No such table or schema.
    DENIED = auto()
    TIMED_OUT = auto()
    CANCELLED = auto()
    TRANSIENT = auto()  # Such as a deadlock: the same statement may work in a moment.
    DISCONNECTED = auto()
    LOCKED = auto()  # Another process holds the whole database.
    TOO_COSTLY = auto()  # Over a limit on one statement. Splitting would get around the limit.
    NEEDS_PERSON = auto()  # A failed login or a spent quota: no other statement is sent.

    @property
    def may_be_one_check(self) -> bool:
        """Whether the rest of a shared statement might work without one of its checks."""
        return self in (Fault.BAD_SQL, Fault.MISSING, Fault.DENIED)


class WarehouseError(TablehealthError):
    """A failure whose text is safe to record: it holds no secret and no cell value."""

    def __init__(
        self, cause: str, fix: str = "", *, fault: Fault = Fault.BAD_SQL, withheld: str = ""
    ) -> None:
        super().__init__(cause, fix)
        self.fault = fault
        # The warehouse's own words where they may quote a cell. Only `rows` shows them.
        self.withheld = withheld

    @classmethod
    def withholding(cls, kind: str, message: str, fault: Fault) -> WarehouseError:
        """`kind` may be the name of the driver's exception class."""
        summary = re.sub(r"[A-Z][a-z]+", lambda word: f" {word[0].lower()}", kind)
        summary = summary.replace("_ ", " ").strip()  # psycopg has an `InternalError_`.
        fix = "Its message may quote a value, so only `tablehealth rows` shows it."
        return cls(f"the warehouse reported: {summary}", fix, fault=fault, withheld=message)
