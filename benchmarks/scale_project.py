"""A dbt project of a given size, with its tables and a history, for timing every interface."""

import json
import random
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import duckdb
import psycopg
import yaml

from tablehealth import Project
from tablehealth.history.tables import BATCH_COLUMNS, EVENT_COLUMNS

CHECKS = [
    {"name": "key", "type": "primary_key", "column": "id"},
    {"name": "positive", "type": "range", "column": "x", "min": 0},
    {"name": "known", "type": "accepted_values", "column": "kind", "values": ["a", "b"]},
    {"name": "filled", "type": "row_count", "schedule": "ondemand"},
    {"name": "fresh", "type": "freshness", "interval": "30d"},
]
MONITOR = {"type": "monitor", "metric": "volume", "time_column": "ts", "segment_by": "shop"}
ADMIN = "admin@example.com"


class Size(NamedTuple):
    name: str
    tables: int
    """Also the models in the manifest, one table's checked columns, and one monitor's segments."""
    history_rows: int


class Shop:
    def __init__(self, folder: Path, size: Size, login: dict | None, seed: int) -> None:
        """Without a login to PostgreSQL, it is on DuckDB."""
        self.folder, self.size, self._login = folder, size, login
        self._schema, self._database = size.name, login["dbname"] if login else "shop"
        folder.mkdir()
        self._write_tables(random.Random(seed))
        self._write_files(random.Random(seed))
        self.write_run_results()
        project = Project.load(folder, profiles_dir=folder)
        self.password = project.create_user(ADMIN, "admin").password
        project.after_build()
        project.tick()
        for _ in range(3):
            project.run()
        self._lengthen_history()

    def write_run_results(self) -> None:
        """As if dbt had just built every model."""
        stamp = {"invocation_id": str(uuid4()), "generated_at": datetime.now(UTC).isoformat()}
        built = [{"unique_id": node, "status": "success"} for node in self._nodes]
        results = {"metadata": stamp, "elapsed_time": 0, "args": {"which": "run"}, "results": built}
        about = {"project_name": "shop", "adapter_type": "postgres" if self._login else "duckdb"}
        manifest = {"metadata": about | stamp, "nodes": self._nodes}
        (self.folder / "target").mkdir(exist_ok=True)
        for name, content in ("manifest", manifest), ("run_results", results):
            (self.folder / f"target/{name}.json").write_text(json.dumps(content))

    def _sql(self, *statements: str) -> list:
        connect: Callable = (
            (lambda: psycopg.connect(**self._login, autocommit=True))
            if self._login
            else (lambda: duckdb.connect(self.folder / "shop.duckdb"))
        )
        with connect() as connection:
            for statement in statements:
                cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def _write_tables(self, rng: random.Random) -> None:
        count, series = self.size.tables, "from generate_series(1, {}) as series(i)".format
        failing = {0, *rng.sample(range(count), count // 20)}
        tables = {
            f"t{n}": f"i as id, i - {50 * (n in failing)} as x, 'a' as kind {series(100)}"
            for n in range(count)
        }
        tables["candidate"] = tables["gated"] = f"i as id {series(100)}"
        tables["wide"] = ", ".join(f"i + {n} as c{n}" for n in range(count)) + f" {series(1_000)}"
        day = f"current_date - (i / {count} % 41)::int"
        tables["sales"] = f"{day} as ts, i % {count} as shop {series(count * 205)}"
        created = (
            f"create table {self._schema}.{t} as select {rows}" for t, rows in tables.items()
        )
        self._sql(f"create schema {self._schema}", *created)

    def _write_files(self, rng: random.Random) -> None:
        count, self._nodes = self.size.tables, {}
        for n in range(count):
            earlier = range(max(0, n - count // 3), max(0, n - count // 8))
            parents = {f"model.shop.t{rng.choice(earlier)}" for _ in earlier[:2]}
            self._nodes[f"model.shop.t{n}"] = {
                "resource_type": "model",
                "name": f"t{n}",
                "package_name": "shop",
                "fqn": ["shop", f"t{n}"],
                "database": self._database,
                "schema": self._schema,
                "relation_name": f'"{self._database}"."{self._schema}"."t{n}"',
                "depends_on": {"nodes": sorted(parents)},
            }
        columns = [{"type": "not_null", "column": f"c{n}"} for n in range(count)]
        tables = [
            *({"ref": f"t{n}", "checks": CHECKS} for n in range(count)),
            {"table": "wide", "checks": columns},
            {"table": "sales", "checks": [{"name": "volume", **MONITOR}]},
            {"table": "gated", "checks": [{"type": "row_count", "gate": True}]},
        ]
        output = self._login and {"type": "postgres", **self._login}
        output = (output or {"type": "duckdb", "path": "shop.duckdb"}) | {"schema": self._schema}
        route = {"alert": "check_failed", "channels": ["inbox"], "to": ["admins"]}
        files = {
            "dbt_project.yml": {"name": "shop", "profile": "shop"},
            "profiles.yml": {"shop": {"target": "dev", "outputs": {"dev": output}}},
            "tablehealth.yml": {
                "dbt": {"executable": "no-dbt"},
                "limits": {"checks_per_table": count},
                "notifications": {"routes": [route]},
                "tables": json.loads(json.dumps(tables)),  # Without aliases, as people write it.
            },
        }
        for name, content in files.items():
            (self.folder / name).write_text(yaml.dump(content, Dumper=yaml.CSafeDumper))

    def _lengthen_history(self) -> None:
        """With copies of the last run, eight hours apart, behind the checkpoint."""
        history = f"{self._schema}_tablehealth.tablehealth_history"
        last = (
            f"select run_id from {history} where kind = 'result' order by recorded_at desc limit 1"
        )
        ((rows, per_run),) = self._sql(
            f"select count(*), count(*) filter (where run_id = ({last})) from {history}"
        )
        copies = max(0, round((self.size.history_rows - rows) / per_run))
        changed = {name: f"{name} || n" for name in ("id", "run_id", "batch_id")}
        changed |= {
            name: f"{name} - n * interval '8 hours'" for name in ("occurred_at", "recorded_at")
        }
        names = [*EVENT_COLUMNS, *BATCH_COLUMNS]
        self._sql(
            f"insert into {history} ({', '.join(names)}) "
            f"select {', '.join(changed.get(name, name) for name in names)} "
            f"from {history}, generate_series(1, {copies}) as copies(n) "
            f"where run_id = ({last}) order by n desc",
            "vacuum analyze" if self._login else "checkpoint",
        )
