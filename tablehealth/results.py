"""What `Project` returns. Each is also the JSON of its command, field for field."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from tablehealth.history.alerts import Alert
from tablehealth.history.events import Status
from tablehealth.history.state import Silence, State
from tablehealth.monitors.prediction import Prediction

FailOn = Literal["error", "warn", "never"]
NO_ROWS = "a build from no rows only proves that the SQL runs"


@dataclass(slots=True)
class Impact:
    """By dbt's lineage. Each list has at most 100 names."""

    models: list[str]
    """Downstream, nearest first."""
    model_count: int
    exposures: list[str]
    failing_upstream: list[str]
    """Tables, furthest first: that one is the likeliest cause."""


@dataclass(slots=True, kw_only=True)
class CheckResult:
    table: str
    check: str
    status: Status
    failing_rows: int | None = None
    observed: str | None = None
    """What was measured, in words. None without a verdict."""
    message: str
    """`observed`, or why there is no verdict."""
    failing_since: datetime | None = None
    total_rows: int | None = None
    value: float | None = None
    type: str
    severity: str
    assertion: str
    reason: str | None
    owner: str | None
    location: str
    """The file and line to look at."""
    has_rows: bool = False
    """Whether `rows` can say more about this result."""
    dbt_unique_id: str | None = None
    gate: bool = False
    silenced: bool = False
    previous_status: Status | None = None
    baseline: State | None = None
    """Its state on the baseline target."""
    impact: Impact | None = None
    samples: list[dict[str, Any]] | None = None
    predictions: list[Prediction] | None = None
    """A monitor's, for each segment."""

    @property
    def shuts_gate(self) -> bool:
        """A gate that is skipped stands by its last verdict."""
        waiting = self.status is Status.SKIPPED and self.previous_status is Status.FAILING
        return self.gate and (
            self.status in (Status.FAILING, Status.ERROR) or (waiting and self.message != NO_ROWS)
        )


@dataclass(slots=True)
class Sent:
    channel: str
    recipients: list[str]
    alerts: int


@dataclass(slots=True)
class Undelivered:
    channel: str | None
    alerts: int
    cause: str


@dataclass(slots=True)
class Alerts:
    raised: int = 0
    sent: list[Sent] = field(default_factory=list)
    undelivered: list[Undelivered] = field(default_factory=list)
    """Later runs try these again."""
    error: str | None = None


@dataclass(kw_only=True)
class RunResult:
    run_id: str
    project: str
    target: str
    started_at: datetime
    seconds: float = 0.0
    statements: int = 0
    bytes_scanned: int | None = None
    """By the checks' statements, where the warehouse says."""
    recorded_in: str | None = None
    """The history table, if the results are in it."""
    record_error: str | None = None
    baseline: str | None = None
    repeated: bool = False
    """These are the recorded results of a build that had been taken in before."""
    alerts: Alerts = field(default_factory=Alerts)
    notices: list[str] = field(default_factory=list)
    results: list[CheckResult] = field(default_factory=list)

    def having(self, status: Status) -> list[CheckResult]:
        return [result for result in self.results if result.status is status]

    @property
    def still_failing(self) -> list[CheckResult]:
        """Not evaluated this time, and failing when they last were."""
        return [r for r in self.having(Status.SKIPPED) if r.previous_status is Status.FAILING]

    def exit_code(self, fail_on: FailOn = "error") -> int:
        counted = {"error": ["error"], "warn": ["error", "warn"], "never": []}[fail_on]
        if any(result.severity in counted for result in self._failures()):
            return 1
        return 3 if self.record_error or self.having(Status.ERROR) else 0

    def _failures(self) -> list[CheckResult]:
        return self.having(Status.FAILING)


class FullRun(RunResult):
    """It answers for every chosen check, so running it again can't turn a failure green."""

    def _failures(self) -> list[CheckResult]:
        return [*super()._failures(), *self.still_failing]


@dataclass(kw_only=True)
class TriggerResult(FullRun):
    message: str | None = None
    """Which of the tables have no on-demand check, if any."""

    def exit_code(self, fail_on: FailOn = "error") -> int:
        return super().exit_code(fail_on) if self.results else 2


@dataclass(kw_only=True)
class BuildResult(RunResult):
    dbt_exit_code: int
    gate_stopped: bool
    not_built: list[str]
    """The models that were left unbuilt in a build that a gate stopped."""

    def build_exit_code(self) -> int:
        return self.dbt_exit_code or int(self.gate_stopped)


@dataclass(kw_only=True)
class PublishResult(RunResult):
    candidate: str
    table: str
    published: bool | None
    """None if the warehouse didn't answer. The table is then wholly old or wholly new."""
    publish_error: str | None
    """Why the candidate isn't in place, although its gates passed."""

    def exit_code(self, fail_on: FailOn = "error") -> int:
        """A refusal is never 0, whatever the gate's severity."""
        refused = any(each.shuts_gate and each.status is not Status.ERROR for each in self.results)
        return 1 if refused else super().exit_code(fail_on) or 3 * (not self.published)


@dataclass(slots=True, kw_only=True)
class CheckStatus:
    name: str
    state: State
    failing_since: datetime | None
    evaluated_at: datetime | None
    observed: str | None
    message: str | None
    failing_rows: int | None
    type: str
    severity: str
    assertion: str
    reason: str | None
    edited: bool
    """The assertion has changed since this state was recorded."""
    silence: Silence | None
    protected: bool
    overdue: bool
    """`tick` should have evaluated it again by now."""


@dataclass(slots=True, kw_only=True)
class TableStatus:
    table: str
    marker: str | None
    failing_since: datetime | None
    owner: str | None
    tags: list[str]
    never_stale: bool
    checks: list[CheckStatus]


@dataclass(slots=True, kw_only=True)
class ProjectStatus:
    project: str
    target: str
    as_of: datetime
    ticked_at: datetime | None
    tick_overdue: bool
    undelivered: list[Undelivered]
    notices: list[str]
    tables: list[TableStatus]


@dataclass(slots=True, kw_only=True)
class PastResult:
    at: datetime
    run_id: str | None
    check: str
    """Its name today, if it is still in the files."""
    status: Status
    failing_rows: int | None
    observed: str | None
    message: str | None
    failing_since: datetime | None
    value: float | None
    assertion: str | None
    reason: str | None


@dataclass(slots=True, kw_only=True)
class TableHistory:
    table: str
    results: list[PastResult]
    """Newest first."""


@dataclass(slots=True, kw_only=True)
class FailingRows:
    table: str
    check: str
    assertion: str
    reason: str | None
    columns: list[str]
    rows: Sequence[Sequence[Any]]
    truncated: bool


@dataclass(slots=True, kw_only=True)
class Backtest:
    table: str
    check: str
    assertion: str
    timezone: str
    predictions: list[Prediction]
    """Oldest first."""


@dataclass(slots=True, kw_only=True)
class CompiledStatement:
    table: str
    target: str
    checks: list[str]
    sql: str
    estimated_bytes: int | None = None
    no_estimate: str | None = None
    """Why there is none, if one was asked for."""


@dataclass(slots=True, kw_only=True)
class Compiled:
    statements: list[CompiledStatement]
    notices: list[str]


@dataclass(slots=True, kw_only=True)
class DefinedCheck:
    table: str
    name: str
    type: str
    severity: str
    schedule: str
    assertion: str
    reason: str | None


@dataclass(slots=True, kw_only=True)
class Validation:
    tables: int
    checks: int
    notices: list[str]


@dataclass(slots=True)
class Finding:
    subject: str
    ok: bool
    detail: str


@dataclass(slots=True, kw_only=True)
class Diagnosis:
    findings: list[Finding] = field(default_factory=list)
    missing_grants: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return all(finding.ok for finding in self.findings) and not self.missing_grants


@dataclass(kw_only=True)
class Authored(RunResult):
    table: str
    check: str
    location: str


@dataclass(slots=True)
class Change:
    table: str
    check: str | None
    message: str
    changed: bool = True


@dataclass(slots=True)
class RouteStep:
    location: str
    channels: list[str]
    taken: bool
    why: str


@dataclass(slots=True)
class Destination:
    channel: str
    recipients: list[str]
    error: str | None
    sent: bool = False


@dataclass(slots=True, kw_only=True)
class RouteTrial:
    alert: str
    table: str
    check: str | None
    routes: list[RouteStep]
    destinations: list[Destination]
    notices: list[str]


@dataclass(slots=True)
class Inbox:
    user: str
    alerts: list[Alert]
    unread: list[str]
    """The ids of those that are not marked as read, oldest first."""


@dataclass(slots=True)
class NewUser:
    email: str
    role: str
    logins: list[str]
    password: str = field(repr=False)


@dataclass(slots=True)
class NewClient:
    name: str
    scopes: list[str]
    client_id: str
    client_secret: str = field(repr=False)


@dataclass(slots=True)
class Pruned:
    rows: int
    before: datetime
