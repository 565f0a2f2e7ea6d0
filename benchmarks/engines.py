"""Put a workload's tables into a DuckDB file or a throwaway PostgreSQL server."""

import hashlib
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.proxy import Proxy, delaying
from benchmarks.workload import Workload
from testbeds.postgres import throwaway_postgres

NAMES = ("duckdb", "postgres")
ROUND_TRIP_SECONDS = 0.1

# Soda 3 pins DuckDB 1.0, so the file is written in that version's format.
DUCKDB_LOADER = """
import sys, duckdb
connection = duckdb.connect(sys.argv[1], config={"storage_compatibility_version": "v1.0.0"})
connection.execute("set enable_progress_bar = false")
connection.execute(sys.stdin.read())
connection.close()
"""
POSTGRES_SETTINGS = """
shared_buffers = 1GB
work_mem = 64MB
log_statement = all
log_line_prefix = ''
"""


@dataclass(frozen=True)
class Database:
    engine: str
    schema: str
    connection: dict[str, str | int]  # In the keys of a dbt profile.
    log: Path | None = None
    proxy: Proxy | None = None

    @property
    def threads(self) -> int:
        """Soda has one connection, so where waiting is what counts, every tool has."""
        return 1 if self.proxy else 2

    def take_round_trips(self) -> int | None:
        return self.proxy.take_round_trips() if self.proxy else None

    def take_statement_count(self) -> int | None:
        """Return how many statements the server has logged since the last call."""
        if self.log is None:
            return None
        with self.log.open("r+b") as log:
            count = sum(line.startswith((b"LOG:  statement:", b"LOG:  execute ")) for line in log)
            log.truncate(0)
        return count


@contextmanager
def duckdb(workload: Workload, cache: Path, python: Path) -> Iterator[Database]:
    """Reuse the file that was made from the same SQL, or make it with the given interpreter."""
    digest = hashlib.sha256(workload.sql.encode()).hexdigest()[:12]
    path = cache / f"{workload.name}_{digest}.duckdb"
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            draft = Path(folder, path.name)
            command = [str(python), "-c", DUCKDB_LOADER, str(draft)]
            subprocess.run(command, input=workload.sql, text=True, check=True)
            draft.rename(path)
    try:
        yield Database("duckdb", "main", {"path": str(path)})
    finally:
        if any(table.timed for table in workload.tables):  # Its newest rows would grow old.
            path.unlink()


@contextmanager
def postgres(workload: Workload) -> Iterator[Database]:
    with throwaway_postgres(POSTGRES_SETTINGS) as server:
        load = f"create database bench;\n\\connect bench\n{workload.sql}\n"
        server.psql(f"{load}vacuum analyze; checkpoint;")
        database = Database("postgres", "public", server.login | {"dbname": "bench"}, server.log)
        if workload.name != "remote":
            yield database
            return
        with delaying(server.port, ROUND_TRIP_SECONDS) as proxy:
            connection = database.connection | {"port": proxy.port}
            yield replace(database, connection=connection, proxy=proxy)
