"""What a long-lived process asks of a project, besides its operations."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from tablehealth.checks.table import Table
from tablehealth.config.config import Config
from tablehealth.dbt.layout import DBT_PROJECT
from tablehealth.dbt.manifest import MANIFEST
from tablehealth.errors import ConfigError
from tablehealth.history.clients import Client
from tablehealth.history.credentials import Credential
from tablehealth.history.people import Person
from tablehealth.history.store import History
from tablehealth.history.tables import CLIENTS, PEOPLE
from tablehealth.operations.people import operator
from tablehealth.operations.protection import enforce
from tablehealth.operations.reading import readable_history
from tablehealth.operations.selection import find_table, tables_called
from tablehealth.operations.waking import next_tick
from tablehealth.runner.execute import Clock
from tablehealth.warehouse.faults import Fault, WarehouseError

Stamp = dict[str, tuple[int, int, int]]


class Serving:
    def __init__(self, config: Config, clock: Clock) -> None:
        self._config, self._clock = config, clock
        self.name, self.target = config.name, config.suite.target.name
        self.adapter = config.suite.target.adapter
        self.history_is_billed = config.history.target.adapter.bills_statements
        self.base_url = config.settings.base_url
        self.dbt_project = config.dbt.manifest.project if config.dbt else None

    def table_named(self, written: str) -> Table:
        return find_table(self._config.suite.tables, written)

    def tables_named(self, written: str) -> list[Table]:
        return tables_called(self._config.suite.tables, written)

    def index(self) -> dict[str | tuple[str, ...], list[Table]]:
        """The tables by dbt's ids, and by their database, schema and name without case."""
        found: defaultdict[str | tuple[str, ...], list[Table]] = defaultdict(list)
        for table in self._config.suite.tables:
            found[tuple(part.text.casefold() for part in table.name)].append(table)
            for node in table.nodes:
                found[node].append(table)
        return dict(found)

    def add_protected_tables(self) -> None:
        """A table that the files have dropped still has its protected checks."""
        with readable_history(self._config) as history:
            enforce(self._config, history.read())

    def clients(self) -> dict[str, Credential[Client]]:
        return self._credentials(CLIENTS, lambda history: history.clients().read())

    def users(self) -> dict[str, Credential[Person]]:
        return self._credentials(PEOPLE, lambda history: history.people().credentials())

    def operator(self) -> Person:
        """Whoever has started the server, as the command line knows them."""
        actor = self._credentials(PEOPLE, partial(operator, self._config))
        return Person(actor.name, actor.role)

    def next_tick(self, ticked: datetime | None, poll: timedelta) -> datetime | None:
        with readable_history(self._config) as history:
            snapshot = history.read()
        enforce(self._config, snapshot)
        return next_tick(self._config, snapshot, self._clock(), ticked, poll)

    def require_manifest(self) -> None:
        """Loading goes on without dbt's tests where dbt's files are broken."""
        config, settings = self._config, self._config.settings.dbt
        wanted = config.workspace and config.workspace.layout.has_nodes
        if wanted and not config.dbt and (not settings or settings.manifest):
            raise ConfigError("dbt's manifest can't be read", "`tablehealth run` says why.")

    def stamp(self) -> Stamp:
        """It changes when any file that loading reads does."""
        config, stats = self._config, dict[str, os.stat_result]()
        paths = [config.profiles.path, config.directory / ".env", config.directory / DBT_PROJECT]
        with suppress(ConfigError):  # Then loading says what is wrong.
            paths += config.files.own_files()
        if config.workspace:
            paths.append(config.workspace.target_path / MANIFEST)
            stats |= replace(config.workspace.layout).files  # A copy has looked at no file yet.
        stats |= _stats(paths)
        return {path: (s.st_mtime_ns, s.st_ctime_ns, s.st_size) for path, s in stats.items()}

    def _credentials[T](self, table: str, read: Callable[[History], T]) -> T:
        try:
            with readable_history(self._config) as history:
                return read(history)
        except WarehouseError as error:
            if error.fault is Fault.DENIED:
                fix = f"Grant the server's login SELECT on {table}."
                raise WarehouseError(error.problems[0].cause, fix, fault=error.fault) from None
            raise


def _stats(paths: Sequence[Path]) -> Iterator[tuple[str, os.stat_result]]:
    for path in paths:
        with suppress(OSError):
            yield str(path), path.stat()
