"""Write the fixture of the present format: `python -m tests.stored.writing`.

Never write one again once its format is released.
"""

import json
import os
import tempfile
from datetime import timedelta
from pathlib import Path

import duckdb

from tablehealth.history.clients import TRIGGER_SCOPE
from tablehealth.history.events import FORMAT_VERSION
from tablehealth.reports.json_report import to_json
from tests.projects import Folder
from tests.receivers import web_server

ADMIN = "admin@example.com"
DATA = """
create table orders as
select range as id, range - 1 as amount, 'a' as kind, date '2031-03-13' as ordered_at from range(3);
create table archive (id integer);
"""


def a_project(path, fixture):
    project = Folder(path, {"type": "duckdb", "path": "shop.duckdb"})
    project.write("tablehealth.yml", (fixture / "tablehealth.yml").read_bytes())
    with duckdb.connect(path / "shop.duckdb") as database:
        database.execute(DATA)
    return project


def all_that_is_read(project):
    loaded = project.load()
    (details,) = loaded.board().details(["orders"])
    read = {
        "status": loaded.status().tables,
        "results": loaded.history("orders").results,
        "work": details.work,
        "measured": details.checks["volume"].bands.by_segment,
        "inbox": loaded.inbox(ADMIN),
        "overrides": [each.override for each in loaded.routing().kinds],
        "users": [(each.email, each.role) for each in loaded.users()],
        "passwords": list(loaded.serving.users()),
        "clients": list(loaded.serving.clients().values()),
    }
    return json.loads(to_json(read))


def _live_through_everything(project, web):
    loaded, day = project.load(), timedelta(days=1)
    loaded.create_user(ADMIN, "admin", logins=[loaded.serving.operator().email])
    loaded.create_client("pipeline", TRIGGER_SCOPE)
    loaded.protect("orders", "guarded")
    loaded.protect("orders", "noisy")
    loaded.unprotect("orders", "noisy")
    loaded.never_stale("archive")
    loaded.run()
    project.now += 3 * day
    loaded.prune("1d")
    loaded.silence("orders", "noisy", reason="for a day")
    loaded.unsilence("orders", "noisy")
    loaded.silence("orders", "noisy", reason="for a year", until="365d")
    loaded.override_routes("check_recovered", channels="inbox", to="owner")
    loaded.mark_read(ADMIN, loaded.inbox(ADMIN).unread[0])
    loaded.record("sync", "orders")
    loaded.record("build", "orders")
    loaded.tick()
    web.replies["/"] = [(500, "", {})]
    loaded.record("schedule", "nightly", status="failure", started_at=project.now - day / 100)


def _dump(database):
    database.execute("set timezone = 'UTC'; create schema if not exists main_tablehealth")
    yield "create schema main_tablehealth;"
    listed = "select table_name, sql from duckdb_tables() where schema_name = 'main_tablehealth'"
    for name, create in sorted(database.execute(listed).fetchall()):
        yield create
        table = f"main_tablehealth.{name}"
        for row in database.execute(f"select columns(*)::text from {table}").fetchall():
            cells = ("null" if c is None else "'{}'".format(c.replace("'", "''")) for c in row)
            yield f"insert into {table} values ({', '.join(cells)});"


if __name__ == "__main__":
    from tablehealth.history import snapshot

    snapshot._FEWEST_ROWS_WORTH_A_CHECKPOINT = 0
    fixture = Path(__file__).with_name(f"format_{FORMAT_VERSION}")
    with tempfile.TemporaryDirectory() as scratch, web_server() as web:
        os.environ |= {"HOOK": web.url + "/", "LOGNAME": "analyst"}
        project = a_project(Path(scratch), fixture)
        _live_through_everything(project, web)
        read = {"now": project.now.isoformat(), "read": all_that_is_read(project)}
        (fixture / "read.json").write_text(json.dumps(read) + "\n")
        with duckdb.connect(project.path / "shop.duckdb") as database:
            (fixture / "history.sql").write_text(
                "\n".join(_dump(database)) + "\n", encoding="utf-8"
            )
