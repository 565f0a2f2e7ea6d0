"""The state of every check, and how much of the history has gone into it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache

from pydantic import TypeAdapter, ValidationError

from tablehealth.checks.situation import NEVER, Activity
from tablehealth.history import activity
from tablehealth.history.alerts import (
    CLOCK_SLACK,
    Pending,
    after_alert,
    after_delivery,
    alert_codec,
)
from tablehealth.history.events import Event, EventKind
from tablehealth.history.overrides import Override, after_routing
from tablehealth.history.state import CheckState, advance
from tablehealth.history.summaries import restore
from tablehealth.history.unread import Unread, after_reading

# A row is stamped when its INSERT starts and is seen when that commits. No INSERT lasts this long.
SETTLING = timedelta(minutes=30)
_FEWEST_ROWS_WORTH_A_CHECKPOINT = 500
_OF_A_CHECK = frozenset({"result", "silence", "unsilence", "edit", "protect", "unprotect"})
# Raise it whenever the state takes in more, so that older checkpoints are rebuilt, not trusted.
_CHECKPOINT_VERSION = 5

States = dict[str, dict[str, CheckState]]  # By table, then by the check's key.
_Stored = tuple[
    int,
    dict[str, datetime],
    dict[str, list[CheckState]],
    dict[str, Activity],
    dict[str, Pending],
    datetime | None,
    bool,
    dict[str, Override],
    Unread,
]


@dataclass
class Snapshot:
    states: States = field(default_factory=dict)
    recent_batches: dict[str, datetime] = field(default_factory=dict)
    """Taken in, but so new that an earlier batch might still appear beside them."""
    activities: dict[str, Activity] = field(default_factory=dict)
    outbox: dict[str, Pending] = field(default_factory=dict)
    ticked_at: datetime | None = None
    seeded: bool = False
    """Whether the file's `admins` have had their one chance."""
    overrides: dict[str, Override] = field(default_factory=dict)
    """By the kind of alert."""
    unread: Unread = field(default_factory=dict)
    rows_since_checkpoint: int = 0
    oldest_since_checkpoint: datetime | None = None

    @property
    def newest(self) -> datetime | None:
        return max(self.recent_batches.values(), default=None)

    @property
    def settled(self) -> datetime | None:
        """Everything that was recorded before this time has been taken in."""
        return self.newest - SETTLING if self.newest else None

    @property
    def deserves_checkpoint(self) -> bool:
        """True once reading the newer rows costs about as much as writing a checkpoint."""
        if not (self.newest and self.oldest_since_checkpoint):
            return False
        checks = sum(map(len, self.states.values()))
        many = self.rows_since_checkpoint >= max(2 * checks, _FEWEST_ROWS_WORTH_A_CHECKPOINT)
        return many or self.newest - self.oldest_since_checkpoint > timedelta(days=1)

    def take_in(self, batch_id: str, recorded_at: datetime, events: Iterable[Event]) -> None:
        # A reader that is past a summary has all that it stands for.
        behind = not self.newest or self.newest <= recorded_at
        for event in events:
            self.rows_since_checkpoint += 1
            if event.kind != EventKind.SUMMARY:
                self.apply(event, recorded_at)
            elif behind:
                restore(self, event)
        self.recent_batches[batch_id] = recorded_at
        self.oldest_since_checkpoint = self.oldest_since_checkpoint or recorded_at

    def apply(self, event: Event, recorded_at: datetime) -> None:
        if event.check_key and event.kind in _OF_A_CHECK:
            checks = self.states.setdefault(event.table_name, {})
            before = checks.get(event.check_key) or CheckState(event.check_key)
            checks[event.check_key] = advance(before, event, recorded_at)
        elif event.kind in activity.KINDS:
            past = self.activities.get(event.table_name) or Activity()
            if past.columns_at and past.columns_at > recorded_at + CLOCK_SLACK >= event.occurred_at:
                # A sight by a clock that is ahead must not make the later ones look late.
                past = replace(past, columns_at=NEVER)
            self.activities[event.table_name] = activity.happen(past, event)
        elif event.kind == EventKind.ALERT:
            self._raise(event, recorded_at)
        elif event.kind == EventKind.DELIVERY:
            after_delivery(self.outbox, self.unread, event)
        elif event.kind == EventKind.READ:
            after_reading(self.unread, event)
        elif event.kind == EventKind.ROUTING:
            after_routing(self.overrides, event)
        elif event.kind == EventKind.TICK:
            self.ticked_at = event.occurred_at
        elif event.kind == EventKind.SEEDED:
            self.seeded = True

    def _raise(self, event: Event, recorded_at: datetime) -> None:
        """A row that is read twice must not put a delivered alert back."""
        alert, table = alert_codec().validate_json(event.details or ""), event.table_name
        caused_at = event.started_at or alert.at
        if key := event.check_key:
            state = self.states.setdefault(table, {}).get(key) or CheckState(key)
            if memory := after_alert(state.memory, alert, caused_at, recorded_at):
                self.states[table][key] = state._replace(memory=memory)
                self.outbox[alert.id] = Pending(alert, table, key)
        elif past := self.activities.get(table):
            left = tuple(each for each in past.widened if each[0] != caused_at)
            if left != past.widened:
                self.activities[table] = replace(past, widened=left)
                self.outbox[alert.id] = Pending(alert, table, None)

    def forget_settled_batches(self) -> None:
        if settled := self.settled:
            self.recent_batches = {b: at for b, at in self.recent_batches.items() if at >= settled}

    def to_json(self) -> str:
        states = {table: list(checks.values()) for table, checks in self.states.items()}
        stored = (
            _CHECKPOINT_VERSION,
            self.recent_batches,
            states,
            self.activities,
            self.outbox,
            self.ticked_at,
            self.seeded,
            self.overrides,
            self.unread,
        )
        return _codec().dump_json(stored).decode()

    @classmethod
    def from_json(cls, text: str) -> Snapshot | None:
        """None if it can't be used. A checkpoint is only a shortcut: the history has it all."""
        try:
            stored = _codec().validate_json(text)
        except ValidationError:
            return None
        version, batches, states = stored[:3]
        by_key = {table: {each.key: each for each in checks} for table, checks in states.items()}
        return cls(by_key, batches, *stored[3:]) if version == _CHECKPOINT_VERSION else None


@cache
def _codec() -> TypeAdapter[_Stored]:
    return TypeAdapter(_Stored)
