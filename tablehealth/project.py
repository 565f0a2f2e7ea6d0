"""The one API that every front end calls. An operation other than `run` is imported when used."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from tablehealth.checks.scalars import native
from tablehealth.checks.table import Table
from tablehealth.config.choices import Asker, Choices
from tablehealth.config.config import Config
from tablehealth.config.files import ProjectFiles
from tablehealth.config.loader import load, reload
from tablehealth.config.yaml_file import read_strictly
from tablehealth.dbt.deferral import Deferral
from tablehealth.errors import ConfigError
from tablehealth.history.clients import Client
from tablehealth.history.people import Person
from tablehealth.operations import notices, status
from tablehealth.operations.protection import enforce_if_readable
from tablehealth.operations.round import Caller
from tablehealth.operations.run import run
from tablehealth.operations.selection import find_check, find_table, named_tables
from tablehealth.operations.selection import select as select_checks
from tablehealth.results import (
    Alerts,
    Authored,
    Backtest,
    BuildResult,
    Change,
    Compiled,
    DefinedCheck,
    Diagnosis,
    FailingRows,
    Inbox,
    NewClient,
    NewUser,
    ProjectStatus,
    Pruned,
    PublishResult,
    RouteTrial,
    RunResult,
    TableHistory,
    TriggerResult,
    Validation,
)
from tablehealth.runner.execute import Clock, Progress
from tablehealth.warehouse.capacity import Capacity

if TYPE_CHECKING:
    from tablehealth.operations.assisting.api import Assisting
    from tablehealth.operations.board import Board
    from tablehealth.operations.profiling import Suggested
    from tablehealth.operations.rerouting import Routing
    from tablehealth.operations.serving import Serving
    from tablehealth.profiling.profile import TableProfile

_Path = str | os.PathLike[str]


def _now() -> datetime:
    return datetime.now(UTC)


class Project:
    """A project's checks on one target. It holds no connection between calls.

    A failing or broken check is a result. `TablehealthError` is raised only when nothing could be
    checked or read.
    """

    def __init__(self, config: Config, clock: Clock = _now) -> None:
        self._loaded, self._clock = config, clock

    @cached_property
    def _config(self) -> Config:
        put_off = self._loaded.choices.manifest == "none"
        return reload(self._loaded, manifest="current") if put_off else self._loaded

    @property
    def _tables(self) -> Sequence[Table]:
        return self._config.suite.tables

    @classmethod
    def load(
        cls,
        directory: _Path | None = None,
        *,
        target: str | None = None,
        profiles_dir: _Path | None = None,
        profile: str | None = None,
        variables: Mapping[str, Any] | str | None = None,
        state: _Path | None = None,
        defer: bool = False,
        favor_state: bool = False,
        target_path: _Path | None = None,
        manifest: bool = True,
        strict: bool = False,
        credentials: bool = True,
        clock: Clock = _now,
    ) -> Self:
        """Read the files, and raise `ConfigError` with every mistake in them.

        With `strict`, SQL that a run would refuse counts as a mistake too. Without it, such SQL
        costs only its own check's verdict. Without `credentials`, the profile's sign-in keys are
        not read, and only `compile` and `checks` work. Without `manifest`, dbt's is read only once
        it is needed, which spares `dbt` and `after_build` a parse. `variables` may be YAML text.
        """
        text = variables if isinstance(variables, str) else None
        if isinstance(variables, str):
            variables = native(read_strictly(os.fsencode(variables), "--vars"))
        choices = Choices(
            profiles_dir=_path(profiles_dir),
            profile=profile,
            target=target,
            variables=variables if isinstance(variables, Mapping) else {},
            variables_text=text,
            credentials=credentials,
            target_path=_path(target_path),
            deferral=Deferral(_path(state), defer, None, favor_state),
            manifest="current" if manifest else "none",
        )
        return cls(load(ProjectFiles.find(directory), choices, with_sql=strict), clock)

    def run(
        self,
        tables: Iterable[str] = (),
        *,
        select: Iterable[str] = (),
        exclude: Iterable[str] = (),
        record: bool = True,
        rejudge: bool = False,
        baseline: str | None = None,
        on_progress: Progress | None = None,
    ) -> RunResult:
        """Evaluate every active check of the chosen tables, or of all, and record the results."""
        choose = partial(select_checks, self._config, *map(_many, (tables, select, exclude)))
        caller = Caller(self._clock, on_progress, record, baseline, rejudge=rejudge)
        return run(self._config, choose, caller)

    def dbt(
        self,
        arguments: Sequence[str],
        *,
        schedule: str | None = None,
        schedule_run: str | None = None,
        baseline: str | None = None,
        to_stderr: bool = False,
    ) -> BuildResult:
        """Run dbt, stop it at failing gates, and check what it built."""
        from tablehealth.operations.dbt_command import DbtCommand

        caller, slot = Caller(self._clock, baseline=baseline), (schedule, schedule_run)
        return DbtCommand(self._loaded, caller, arguments, slot, to_stderr=to_stderr).run()

    def after_build(
        self,
        *,
        schedule: str | None = None,
        schedule_run: str | None = None,
        dbt_exit_code: int | None = None,
        baseline: str | None = None,
        on_progress: Progress | None = None,
    ) -> RunResult:
        """Take in dbt's last invocation from its artifacts, and check what it built."""
        from tablehealth.operations.after_build import after_build

        caller = Caller(self._clock, on_progress, baseline=baseline)
        return after_build(self._loaded, caller, schedule, schedule_run, dbt_exit_code)

    def record(
        self,
        kind: Literal["build", "sync", "schedule"],
        name: str,
        *,
        status: Literal["success", "failure"] = "success",
        started_at: datetime | None = None,
        finished_at: datetime | None = None,
        schedule: str | None = None,
        schedule_run: str | None = None,
        on_progress: Progress | None = None,
    ) -> RunResult:
        """Report a build, a sync or a schedule's run, and evaluate the checks that it makes due."""
        from tablehealth.operations import work

        if kind not in ("build", "sync", "schedule") or status not in ("success", "failure"):
            raise ConfigError(f"`{kind}` can't be recorded with the status `{status}`")
        # A schedule's failure must get through even when dbt can't parse the project.
        config = self._loaded if kind == "schedule" else self._config
        slot = work.find_slot(config, name if kind == "schedule" else schedule, schedule_run)
        span = work.read_span(config, started_at, finished_at, self._clock)
        caller = Caller(self._clock, on_progress)
        return work.record(config, caller, kind, name, status == "success", span, slot)

    def tick(self, *, on_progress: Progress | None = None) -> RunResult:
        """Evaluate freshness, due schedules, and the checks of newly written tables."""
        from tablehealth.operations.tick import tick

        return tick(self._config, Caller(self._clock, on_progress))

    def trigger(
        self, tables: Iterable[str], *, rejudge: bool = False, on_progress: Progress | None = None
    ) -> TriggerResult:
        """Evaluate the on-demand checks of these tables. `rejudge` measures an interval again."""
        from tablehealth.operations.trigger import trigger

        caller = Caller(self._clock, on_progress, rejudge=rejudge)
        return trigger(self._config, _many(tables), caller)

    def publish(
        self, candidate: str, table: str, *, on_progress: Progress | None = None
    ) -> PublishResult:
        """Check a candidate with a table's gates, and put it in the table's place if they pass."""
        from tablehealth.operations.publish import publish

        found = find_table(self._tables, table)
        return publish(self._config, Caller(self._clock, on_progress), candidate, found)

    def status(self, tables: Iterable[str] = ()) -> ProjectStatus:
        """Read the recorded state of each check."""
        return status.status(self._config, _many(tables), self._clock())

    def board(self) -> Board:
        """Read the state once, with a way to all else that the pages show."""
        from tablehealth.operations.board import Board

        return Board(self._config, self._clock())

    def history(self, table: str, check: str | None = None, *, limit: int = 50) -> TableHistory:
        """Read past results, newest first."""
        return status.history(self._config, table, check, limit, self._clock())

    def rows(self, table: str, check: str, *, limit: int = 100) -> FailingRows:
        """Fetch the rows that fail a check now. Nothing is recorded."""
        from tablehealth.operations.rows import failing_rows

        enforce_if_readable(self._config)
        found = find_table(self._tables, table)
        return failing_rows(self._config, found, find_check(found, check), limit, self._clock)

    def backtest(self, table: str, check: str, *, since: date | str | None = None) -> Backtest:
        """Say what a monitor would have made of each past interval. Nothing is recorded."""
        from tablehealth.operations.backtest import backtest

        found = find_table(self._tables, table)
        return backtest(self._config, found, find_check(found, check), since, self._clock())

    def compile(
        self,
        tables: Iterable[str] = (),
        *,
        select: Iterable[str] = (),
        exclude: Iterable[str] = (),
        connect: bool = False,
        cost: bool = False,
    ) -> Compiled:
        """Return the SQL. With `connect`, the catalog settles names, types and plans.

        `cost` connects too, and asks the warehouse how many bytes each statement would scan.
        """
        from tablehealth.operations.compile import compile_checks

        selection = select_checks(self._config, *map(_many, (tables, select, exclude)))
        return compile_checks(self._config, selection, self._clock(), connect or cost, cost)

    def checks(self, tables: Iterable[str] = ()) -> list[DefinedCheck]:
        """List the checks as the files have them, without a connection."""
        return [
            DefinedCheck(
                table=table.label,
                name=check.name,
                type=check.spec.type,
                severity=check.spec.severity,
                schedule=check.spec.schedule,
                assertion=check.assertion,
                reason=check.spec.reason,
            )
            for table in named_tables(self._tables, _many(tables))
            for check in table.checks
        ]

    def summary(self) -> Validation:
        """Count what was loaded, and point out what deserves a look."""
        config, checks = self._config, {t: t.checks for t in named_tables(self._tables, ())}
        told = [*config.notices, *notices.crowded_tables(config, checks)]
        told += [*notices.tables_without_checks(config), *notices.advice(config)]
        if not any(checks.values()):
            told.append("There are no checks yet. Add some in tablehealth.yml.")
        return Validation(tables=len(checks), checks=sum(map(len, checks.values())), notices=told)

    def debug(self) -> Diagnosis:
        """Try the connection, the tables and the grants."""
        from tablehealth.operations.debug import diagnose

        return diagnose(self._config, self._clock())

    def profile(self, table: str, *, columns: Iterable[str] = ()) -> TableProfile:
        """Describe a table's columns, or only these, in at most two scans."""
        from tablehealth.operations.profiling import Scope, any_table, profile

        found = any_table(self._config, table)
        return profile(self._config, found, self._clock(), Scope(_many(columns)))

    def suggest(
        self, table: str, *, write: bool = False, limit: int = 7, columns: Iterable[str] = ()
    ) -> Suggested:
        """Profile a table, and propose the checks most worth having. `write` adds them."""
        from tablehealth.operations.profiling import Scope, any_table, suggest

        found, scope = any_table(self._config, table), Scope(_many(columns))
        suggested = suggest(self._config, Caller(self._clock), found, scope, limit, write)
        if suggested.written:
            self._rereading(suggested.written)
        return suggested

    @property
    def assisting(self) -> Assisting:
        """What an assistant may ask, which is less than a person may."""
        from tablehealth.operations.assisting.api import Assisting

        return Assisting(self._config, self._clock)

    def add_check(self, table: str, keys: Mapping[str, Any]) -> Authored:
        """Write a check into the files, and give its verdict, which alerts nobody."""
        from tablehealth.operations import authoring

        return self._rereading(authoring.add_check(self._config, Caller(self._clock), table, keys))

    def edit_check(self, table: str, check: str, changes: Mapping[str, Any]) -> Authored:
        """Set keys of a check, or remove those that are None. A new assertion gets its verdict."""
        from tablehealth.operations import authoring

        return self._rereading(
            authoring.edit_check(self._config, Caller(self._clock), (table, check), changes)
        )

    def silence(
        self, table: str, check: str, *, reason: str, until: datetime | str | None = None
    ) -> Change:
        """Stop a check from running and from counting."""
        from tablehealth.operations import managing

        return managing.silence(self._config, self._clock(), (table, check), reason, until)

    def unsilence(self, table: str, check: str) -> Change:
        """Let a silenced check run again, from a fresh start."""
        from tablehealth.operations import managing

        return managing.unsilence(self._config, self._clock(), (table, check))

    def protect(self, table: str, check: str) -> Change:
        """Record a check as the files have it, so that only an admin can change it."""
        from tablehealth.operations import managing

        return managing.protect(self._config, self._clock(), (table, check))

    def unprotect(self, table: str, check: str) -> Change:
        """Make a protected check an ordinary one."""
        from tablehealth.operations import managing

        return managing.unprotect(self._config, self._clock(), (table, check))

    def never_stale(self, table: str, *, undo: bool = False) -> Change:
        """Mark a table that is not meant to be updated, and silence its freshness check."""
        from tablehealth.operations import managing

        return managing.never_stale(self._config, self._clock(), table, undo=undo)

    def try_routes(
        self,
        table: str | None = None,
        check: str | None = None,
        *,
        alert: str = "check_failed",
        send: bool = False,
    ) -> RouteTrial:
        """Explain where an alert would go. With `send`, a message marked as a test does."""
        from tablehealth.operations import routes

        return routes.try_routes(self._config, self._clock(), (table, check), alert, send)

    def routing(self) -> Routing:
        """Read where each kind of alert goes, with the overrides."""
        from tablehealth.operations.rerouting import routing

        return routing(self._config)

    def override_routes(
        self, alert: str, *, on: bool = True, channels: Iterable[str] = (), to: Iterable[str] = ()
    ) -> Alerts:
        """Replace the files' routes for one kind of alert, for every runner."""
        from tablehealth.operations.rerouting import Choice, reroute

        return reroute(self._config, self._clock, alert, Choice(on, _many(channels), _many(to)))

    def reset_routes(self, alert: str) -> Alerts:
        """End an override, so that the files' routes apply again."""
        from tablehealth.operations.rerouting import reroute

        return reroute(self._config, self._clock, alert, None)

    def inbox(self, user: str | None = None, *, limit: int = 20) -> Inbox:
        """Read the alerts that a user has been sent, newest first."""
        from tablehealth.operations import inbox

        return inbox.inbox(self._config, self._clock(), user, limit)

    def mark_read(self, user: str, through: str) -> None:
        """Mark a user's alerts as read, up to the one with this id."""
        from tablehealth.operations import inbox

        inbox.mark_read(self._config, self._clock(), user, through)

    def prune(self, keep: str = "90d") -> Pruned:
        """Delete this target's old results. The current state and undelivered alerts stay."""
        from tablehealth.operations import housekeeping

        return housekeeping.prune(self._config, self._clock(), keep)

    def create_user(self, email: str, role: str, *, logins: Iterable[str] = ()) -> NewUser:
        """Add a person or change one, and issue a password."""
        from tablehealth.operations import people

        return people.create_user(self._config, email, role, _many(logins))

    def revoke_user(self, email: str) -> Person:
        """Take away a person's role and password."""
        from tablehealth.operations import people

        return people.revoke_user(self._config, email)

    def users(self) -> list[Person]:
        """Read the list of people."""
        from tablehealth.operations import people

        return people.list_users(self._config)

    def create_client(self, name: str, scopes: Iterable[str]) -> NewClient:
        """Issue an id and a secret for a program that calls the server."""
        from tablehealth.operations import clients

        return clients.create_client(self._config, name, _many(scopes))

    def revoke_client(self, name_or_id: str) -> list[Client]:
        """End a client's secret and its tokens."""
        from tablehealth.operations import clients

        return clients.revoke_client(self._config, name_or_id)

    def clients(self) -> list[Client]:
        """Read the list of clients, with the revoked ones."""
        from tablehealth.operations import clients

        return clients.list_clients(self._config)

    def sharing(self, capacity: Capacity) -> Self:
        """The same project, with one `concurrency` over all operations that share `capacity`."""
        return self._choosing(shared=capacity)

    def acting_as(self, name: str, role: str) -> Self:
        """The same project, for someone whose credentials the caller has checked."""
        return self._choosing(asker=Asker(name, role))

    @cached_property
    def serving(self) -> Serving:
        """What the server asks, besides the operations."""
        from tablehealth.operations.serving import Serving

        return Serving(self._config, self._clock)

    def _choosing(self, **choices: Any) -> Self:
        config = self._config
        return type(self)(replace(config, choices=replace(config.choices, **choices)), self._clock)

    def _rereading(self, authored: Authored) -> Authored:
        self._loaded = self._config = reload(self._config)
        return authored


def _many(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _path(given: _Path | None) -> Path | None:
    return Path(given).expanduser() if given else None
