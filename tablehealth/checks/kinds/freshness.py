"""Checks on how recent a table's data is."""

import re
from abc import abstractmethod
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import partial
from typing import Annotated, ClassVar, Literal, NamedTuple, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from tablehealth.checks.base import ContentCheck
from tablehealth.checks.bounds import fit
from tablehealth.checks.fields import DurationField, Grace, KeyMistake, Text, Zone, zone_named
from tablehealth.checks.measures import Measured, Metric, Probe, Verdict
from tablehealth.checks.situation import Moment, Situation
from tablehealth.checks.subject import Context, Subject, mismatch
from tablehealth.errors import CheckError, TablehealthError
from tablehealth.warehouse.catalog import Column
from tablehealth.warehouse.column_types import Kind
from tablehealth.wording import counted, in_words, moment

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]

_SHORTEST, _LONGEST = timedelta(minutes=5), timedelta(days=90)
_DAY = timedelta(days=1)
# No mix-up of zones puts a value further ahead. What lies beyond is a placeholder, such as 9999.
_HORIZON = _DAY


class Newest(NamedTuple):
    at: datetime | None
    """A date counts until its day ends."""
    told: str
    """Where the time comes from, and anything odd about it."""
    at_least: bool = False

    def with_age(self, age: timedelta) -> str:
        return f"updated {'at least ' * self.at_least}{in_words(age)} ago: {self.told}"


def newest_metrics(subject: Subject, column: Column, zone: tzinfo) -> dict[str, Metric]:
    horizon = (subject.context.now + _HORIZON).astimezone(zone).replace(microsecond=0)
    kind = Kind.TIMESTAMP if column.kind is Kind.UNKNOWN else column.kind
    bound = horizon.date() if kind is Kind.DATE else fit(horizon, kind, zone)
    if not isinstance(bound, date):
        raise mismatch(column, "freshness needs a date or a timestamp")
    request = subject.ask("check_newest", column=column, horizon=subject.adapter.literal(bound))
    return dict(subject.metrics(request))


def newest_value(measured: Measured, name: str, zone: tzinfo, now: datetime) -> Newest:
    value, beyond = measured["newest"], int(measured.get("beyond") or 0)
    ignored = f"; {counted(beyond, 'value')} far in the future not counted" * bool(beyond)
    if value is None:
        return Newest(None, f"{name} has no values{ignored}")
    if isinstance(value, datetime):
        start = end = value if value.tzinfo else value.replace(tzinfo=zone)
        shown = moment(end)
    elif isinstance(value, date):
        start, end = (datetime.combine(day, time.min, zone) for day in (value, value + _DAY))
        shown = str(value)
    else:
        raise CheckError(f"`{name}` is not a date or a timestamp")
    if start > now + _HORIZON + _DAY:
        raise CheckError(f"the newest {name} is far in the future", "Filter such rows out.")
    ahead = ", which is in the future" * (start > now)
    return Newest(end.astimezone(UTC), f"the newest {name} is {shown}{ahead}{ignored}")


def last_update(situation: Situation, fresh_from: datetime, remedy: str) -> Newest:
    """By the table's clocks. A look-up that failed matters only if it could change the verdict."""
    update, since = situation.last_update(), situation.watched_since
    if not (update and update.at >= fresh_from):
        if isinstance(situation.write, TablehealthError):
            raise situation.write
        if since and not (update and update.at > since):
            return Newest(since, f"no write since watching began at {moment(since)}", True)
    if update:
        return Newest(update.at, f"{update.clock} is at {moment(update.at)}")
    raise CheckError(
        "neither the warehouse nor a recorded build says when its data changed", remedy
    )


def unknown_yet(situation: Situation, fresh_from: datetime) -> str:
    """The first change token that is seen has no age, so it can show neither fresh nor stale."""
    update, since = situation.last_update(), situation.watched_since
    if since and since >= fresh_from and not (update and update.at >= fresh_from):
        return f"no write has been seen since watching began at {moment(since)}"
    return ""


class _OnAClock(ContentCheck):
    timezone: Zone | None = None
    """What a date, or a timestamp without a zone, means. By default the project's."""

    takes_slot = has_rows = False

    def zone(self, project_zone: tzinfo) -> tzinfo:
        return zone_named(self.timezone) if self.timezone else project_zone


def _short_names(days: object) -> object:
    listed = [days] if isinstance(days, str) else days
    if not isinstance(listed, list):
        return listed
    return [re.sub(r"^(...)(s|nes|rs|ur)?day$", r"\1", str(day).lower()) for day in listed]


Days = Annotated[tuple[Day, ...], BeforeValidator(_short_names), Field(min_length=1)]


class Freshness(_OnAClock):
    """Fails when the table's last update is longer ago than `interval` plus `grace`.

    `tick` evaluates it whether or not the table builds.
    """

    interval: DurationField
    """How often the table is updated, from 5m to 90d."""
    grace: Grace | None = None
    """How late an update may be. By default a tenth of the interval, and at least 5m."""
    column: Text | None = None
    """Take the newest value of this date or timestamp as the last update."""
    days: Days | None = None
    """The days on which the clock runs, such as `[mon, tue, wed, thu, fri]`."""

    ages = True

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not _SHORTEST <= self.interval.span <= _LONGEST:
            how = "short" if self.interval.span < _SHORTEST else "long"
            cause = f"interval {self.interval} is too {how} for a freshness check"
            raise KeyMistake("interval", f"{cause}. Use 5m to 90d, such as `interval: 1h`.")
        if self.grace and self.grace.span > _LONGEST:
            raise KeyMistake("grace", "`grace` can be at most 90d")
        if (self.where or self.window) and not self.column:
            key = "where" if self.where else "window"
            raise KeyMistake(key, f"`{key}` selects rows, so the check needs a `column`")
        return self

    def allowed(self) -> timedelta:
        grace = self.grace.span if self.grace else max(self.interval.span / 10, _SHORTEST)
        return self.interval.span + grace

    def named_columns(self) -> tuple[str, ...]:
        return (self.column,) if self.column else ()

    def needs_last_write(self) -> bool:
        return not self.column

    def claim(self) -> str:
        what = f"{self.column} gets a newer value" if self.column else "the table is updated"
        days = f", counting {', '.join(self.days)}" if self.days else ""
        grace = in_words(self.allowed() - self.interval.span)
        return f"{what} every {self.interval}, with {grace} of grace{days}"

    def awaits(self, context: Context, judged_at: datetime | None) -> str:
        if self.column:
            return ""
        fresh_from = self._shifted(context.now, -1, self.zone(context.timezone))
        return unknown_yet(context.situation, fresh_from)

    def fresh_until(self, updated_at: datetime, project_zone: tzinfo) -> datetime:
        return self._shifted(updated_at, 1, self.zone(project_zone))

    def probe(self, subject: Subject) -> Probe:
        context, metrics = subject.context, {}
        zone = self.zone(context.timezone)
        if self.column:
            metrics = newest_metrics(subject, subject.relation.column(self.column), zone)
        return Probe(metrics, partial(self._judge, context.situation, zone, context.now))

    def _judge(
        self, situation: Situation, zone: tzinfo, now: datetime, measured: Measured
    ) -> Verdict:
        fresh_from = self._shifted(now, -1, zone)
        if self.column:
            newest = newest_value(measured, self.column, zone, now)
        else:
            newest = last_update(situation, fresh_from, "Add a `column` that holds such a time.")
        if newest.at is None:
            return Verdict(False, newest.told)
        age, passed = max(now - newest.at, timedelta(0)), newest.at >= fresh_from
        return Verdict(
            passed,
            newest.with_age(age),
            value=age.total_seconds(),
            holds_until=self._shifted(newest.at, 1, zone) if passed else None,
        )

    def _shifted(self, start: datetime, direction: int, zone: tzinfo) -> datetime:
        """Where the allowed time ends, forwards or backwards, on a clock that stops on days off."""
        left, at = self.allowed(), start.astimezone(UTC)
        if not self.days:
            return at + left * direction
        running = {get_args(Day).index(day) for day in self.days}
        day = at.astimezone(zone).date()
        while True:
            edge = datetime.combine(day + _DAY * (direction > 0), time.min, zone).astimezone(UTC)
            if day.weekday() in running:
                if abs(edge - at) > left:
                    return at + left * direction
                left -= abs(edge - at)
            at, day = edge, day + _DAY * direction


class _Lag(_OnAClock):
    column: Text
    """A date or timestamp that says when each row came about."""
    max_lag: DurationField
    """How far the newest value may be behind."""

    reference: ClassVar[str]

    def named_columns(self) -> tuple[str, ...]:
        return (self.column,)

    def claim(self) -> str:
        return f"the newest {self.column} is at most {self.max_lag} before the {self.reference}"

    @abstractmethod
    def measured_to(self, situation: Situation) -> Moment | None: ...

    def probe(self, subject: Subject) -> Probe:
        context = subject.context
        zone = self.zone(context.timezone)
        metrics = newest_metrics(subject, subject.relation.column(self.column), zone)
        return Probe(metrics, partial(self._judge, context.situation, zone, context.now))

    def _judge(
        self, situation: Situation, zone: tzinfo, now: datetime, measured: Measured
    ) -> Verdict:
        newest = newest_value(measured, self.column, zone, now)
        if newest.at is None:
            return Verdict(False, newest.told)
        if not (end := self.measured_to(situation)):
            failure = situation.write if isinstance(situation.write, TablehealthError) else None
            raise failure or CheckError(f"the {self.reference} is not known")
        lag = max(end.at - newest.at, timedelta(0))
        observed = f"{in_words(lag)} behind {end.clock} at {moment(end.at)}: {newest.told}"
        return Verdict(lag <= self.max_lag.span, observed, value=lag.total_seconds())


class DataFreshness(_Lag):
    """Fails when a commit brings only old data. It is evaluated when there is a new commit.

    A commit is a recorded build, or the warehouse's last write of data.
    """

    reference = "last commit"

    def needs_last_write(self) -> bool:
        return True

    def measured_to(self, situation: Situation) -> Moment | None:
        return situation.last_update()

    def awaits(self, context: Context, judged_at: datetime | None) -> str:
        situation = context.situation
        if isinstance(situation.write, TablehealthError):
            return ""
        if not (commit := situation.last_update()):
            return "no commit is known yet. It is evaluated after a build, or `record build`"
        old = judged_at and commit.at <= judged_at and not situation.job
        return "no commit since it was last evaluated" if old else ""


class SyncFreshness(_Lag):
    """Fails when a synced copy's data is old at the time of its latest sync."""

    sync: Text | None = None
    """The name that `record sync` is given. By default the table's."""

    reference = "latest sync"

    @property
    def waits_for_a_build(self) -> bool:
        return False

    def measured_to(self, situation: Situation) -> Moment | None:
        at = situation.activity.synced_at
        return Moment(at, "the sync") if at else None

    def awaits(self, context: Context, judged_at: datetime | None) -> str:
        situation = context.situation
        known = situation.activity.synced_at
        return "" if known else "no sync is recorded yet. Report each with `record sync`"
