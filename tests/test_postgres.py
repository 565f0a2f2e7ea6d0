"""What a server adds: logins, grants, connections that drop, and its own types."""

import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.projects import summary
from tests.warehouses import on, wait_for

pytestmark = on("postgres")
COUNT = {"type": "row_count"}


@pytest.fixture(autouse=True)
def _a_check(warehouse, project):
    warehouse.table("t", {"x": "integer", "y": "integer"}, [(1, 1)])
    project.configure(COUNT)


def logged(warehouse, act):
    """What the server logs during `act`."""
    start = warehouse.server.log.stat().st_size
    act()
    return warehouse.server.log.read_bytes()[start:].decode()


def test_a_wrong_password_is_tried_once(warehouse, project):
    project.targets(dev=warehouse.output | {"password": "wrong"})
    codes = []
    log = logged(warehouse, lambda: codes.append(project.cli("run").exit_code))
    assert (codes, log.count("FATAL:  password authentication failed")) == ([2], 1)


def test_a_server_that_is_down_means_nothing_was_checked(warehouse, project):
    with socket.socket() as bound_but_not_listening:
        bound_but_not_listening.bind(("127.0.0.1", 0))
        project.targets(dev=warehouse.output | {"port": bound_but_not_listening.getsockname()[1]})
        done = project.cli("run")
    assert done.exit_code == 2
    assert done.stderr.startswith("can't connect to the target `dev`")


def test_a_missing_driver_gets_its_extra(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert project.cli("compile").exit_code == 0
    assert "pip install 'tablehealth[postgres]'" in project.cli("run").stderr


def test_a_run_of_small_tables_sends_five_tagged_statements(warehouse, project):
    names = [f"t{number}" for number in range(5)]
    for name in names:
        warehouse.table(name, {"x": "integer"}, [1])
        warehouse.sql(f"analyze {warehouse.schema}.{name}")
    checks = [
        COUNT,
        {"type": "unique", "column": "x"},
        {"type": "not_null", "column": "x", "where": "x > 0"},
        {"type": "relationships", "column": "x", "to": "t", "to_column": "x"},
    ]
    project.configure(tables=dict.fromkeys(names, checks))
    project.run()
    runs = []
    log = logged(warehouse, lambda: runs.append(project.run()))
    assert runs[0].statements == 5  # With the catalog, two reads and one append.
    assert log.count("set local statement_timeout") == log.count("/* tablehealth */") == 5


def test_the_grants_that_debug_prints_are_enough(warehouse, project):
    project.targets(dev=warehouse.output | warehouse.user())
    run = project.run()
    assert (run.results[0].status, run.exit_code()) == ("error", 3)
    assert "permission denied" in run.record_error
    grants = project.json("debug")["missing_grants"]
    assert [grant.split(" ON ")[0] for grant in grants] == [
        *("GRANT SELECT", "GRANT USAGE", "GRANT CREATE")
    ]
    warehouse.sql(" ".join(grants))
    assert (project.cli("debug").exit_code, project.run().exit_code()) == (0, 0)


def test_a_history_schema_made_in_advance_needs_no_right_to_create_one(warehouse, project):
    login, schema = warehouse.user(), warehouse.schema
    role = warehouse.user()["user"]
    warehouse.sql(f"""
        alter user {login["user"]} noinherit; grant {role} to {login["user"]};
        grant usage on schema {schema} to {role}; grant select (x) on {schema}.t to {role};
        create schema {schema}_tablehealth authorization {role}
    """)
    project.targets(dev=warehouse.output | login | {"role": role, "search_path": schema})
    unqualified = {"type": "sql", "query": "select x from t where x < 0"}
    project.configure(*({"type": "not_null", "column": c} for c in "xy"), unqualified)
    run = project.run()
    assert [result.status for result in run.results] == ["passing", "error", "passing"]
    assert run.recorded_in


def test_passing_checks_that_were_not_recorded_do_not_exit_zero(warehouse, project):
    project.targets(dev=warehouse.output | warehouse.user("in role pg_read_all_data"))
    done = project.cli("run")
    assert done.exit_code == 3
    assert "Not recorded: permission denied" in done.stdout
    assert "1 passing" in done.stdout


def test_fewer_connections_than_asked_for_are_enough(warehouse, project):
    login = warehouse.user("connection limit 2 in role pg_read_all_data")
    project.targets(dev=warehouse.output | login)
    query = "select 1 from pg_sleep(0.1) where random() > {}"
    results = project.check(*({"type": "sql", "query": query.format(n)} for n in range(1, 9)))
    assert summary(results) == [("passing", 0)] * 8


def test_no_more_statements_run_at_once_than_concurrency(project):
    others = "select count(*) from pg_stat_activity where application_name = 'tablehealth'"
    query = f"select {{}} from pg_sleep(0.05) where ({others}) > 3"
    checks = ({"type": "sql", "query": query.format(n)} for n in range(12))
    assert summary(project.check(*checks, concurrency=3)) == [("passing", 0)] * 12


def test_a_dropped_connection_is_retried(warehouse, project):
    warehouse.table("pause", {"seconds": "integer"}, [600])
    query = f"select 1 from pg_sleep((select seconds from {warehouse.schema}.pause))"
    project.configure({"type": "sql", "query": query})
    with ThreadPoolExecutor() as pool:
        running = pool.submit(project.run)
        wait_for(warehouse.running_statements)
        warehouse.sql(f"update {warehouse.schema}.pause set seconds = 0")
        warehouse.sql(
            "select pg_terminate_backend(pid) from pg_stat_activity"
            " where application_name = 'tablehealth'"
        )
    assert summary(running.result().results) == [("failing", 1)]
    assert project.state()["sql"].state == "failing"


def test_a_server_that_stops_answering_ends_at_the_time_out(warehouse, project, monkeypatch):
    monkeypatch.setattr("tablehealth.warehouse.watchdog._FORCE_AFTER_SECONDS", 0)

    def forward(source, sink):
        while (data := source.recv(65_536)) and b"swallow me" not in data:
            sink.sendall(data)
        while source.recv(65_536):
            pass
        sink.shutdown(socket.SHUT_WR)

    def serve(listener):
        address = ("127.0.0.1", warehouse.output["port"])
        with listener.accept()[0] as client, socket.create_connection(address) as server:
            back = pool.submit(forward, server, client)
            forward(client, server)
            back.exception()

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        pool.submit(serve, listener)
        project.targets(dev=warehouse.output | {"port": listener.getsockname()[1]})
        settings = {"timeout": "300ms", "concurrency": 1}
        result = project.one(settings, type="sql", query="select 'swallow me'")
    assert "timed out" in result.message


def test_a_function_that_raises_a_cell_leaks_nothing(warehouse, project):
    warehouse.table("t", {"email": "text"}, ["buyer@example.com"])
    warehouse.sql(f"""
        create function {warehouse.schema}.shout(value text, code text) returns boolean
        language plpgsql as $$ begin raise '%', value using errcode = code; end $$
    """)
    conditions = [f"{warehouse.schema}.shout(email, '{c}')" for c in ("P0001", "42501", "42703")]
    conditions += ["email::regclass is null", "email::json is null", "current_setting(email) = ''"]
    conditions += ["email::regtype is null", "pg_read_file(email) = ''"]
    results = project.check(*({"type": "expression", "expression": each} for each in conditions))
    assert {result.status for result in results} == {"error"}
    assert "@" not in str(results)


def test_enums_domains_and_numeric_nan(warehouse, project):
    schema = warehouse.schema
    warehouse.sql(
        f"create type {schema}.mood as enum ('ok', 'sad'); create domain {schema}.cents int"
    )
    columns = {"mood": f"{schema}.mood", "price": f"{schema}.cents", "n": "numeric", "c": "char(5)"}
    warehouse.table("base", columns, [("ok", 1, 1, "ab"), ("sad", -1, "NaN", "abc")])
    warehouse.sql(
        f"drop table {schema}.t; create materialized view {schema}.t as table {schema}.base"
    )
    results = project.check(
        {"type": "accepted_values", "column": "mood", "values": ["ok", "not in the enum"]},
        {"type": "range", "column": "price", "min": 0},
        {"type": "range", "column": "n", "min": 0},
        {"type": "regex", "column": "c", "pattern": "^ab$"},
    )
    assert summary(results) == [("failing", 1)] * 4


def test_rows_shows_dates_that_python_cannot_hold(warehouse, project):
    warehouse.table("t", {"x": "timestamptz"}, ["infinity", "2024-01-01 00:00+00"])
    project.configure({"name": "old", "type": "range", "column": "x", "max": "2000-01-01"})
    rows = project.json("rows", "t", "old")["rows"]
    assert rows == [{"x": "infinity"}, {"x": "2024-01-01T00:00:00Z"}]


def test_an_exact_name_wins_and_an_ambiguous_one_is_an_error(warehouse, project):
    warehouse.table("t", {"id": "int", "ID": "int", "Ab": "int", "aB": "int"}, [(1, None, 1, 1)])
    results = project.check(*({"type": "not_null", "column": c} for c in ("id", "ID", "Id", "ab")))
    assert [result.status for result in results] == ["passing", "failing", "passing", "error"]
    warehouse.table("T", {"x": "integer"})
    results = project.check(tables={"t": [COUNT], '"T"': [COUNT]})
    assert [result.status for result in results] == ["passing", "failing"]


def test_another_target_that_is_down_breaks_only_its_own_checks(warehouse, project):
    project.targets(dev=warehouse.output, gone={"type": "duckdb", "path": "gone.duckdb"})
    results = project.check({"type": "reconcile", "to": "t", "to_target": "gone"}, COUNT)
    assert [result.status for result in results] == ["error", "passing"]


def test_a_check_leaves_nothing_behind(warehouse, project):
    before = warehouse.sql("select count(*) from pg_largeobject_metadata")
    project.one(type="sql", query="select 1 where lo_from_bytea(0, 'x') = 0")
    assert warehouse.sql("select count(*) from pg_largeobject_metadata") == before


def test_results_are_recorded_after_an_idle_connection_was_closed(warehouse, project):
    login = warehouse.user("superuser")
    warehouse.sql(f"alter user {login['user']} set idle_session_timeout = '200ms'")
    project.targets(dev=warehouse.output, audit=warehouse.output | login)
    slow = {"type": "sql", "query": "select 1 from pg_sleep(0.6) where random() > 1"}
    project.configure(slow, history={"target": "audit"})
    assert project.run().exit_code() == 0


def test_a_check_that_always_loses_its_connection_does_so_alone(project, monkeypatch):
    monkeypatch.setattr(
        "tablehealth_adapters.postgres_table.PostgresAdapter.retry_pauses", (0, 0, 0)
    )
    fatal = {"type": "sql", "query": "select 1 where pg_terminate_backend(pg_backend_pid())"}
    assert [r.status for r in project.check(fatal, COUNT, concurrency=1)] == ["error", "passing"]


def test_an_unknown_role_is_named(warehouse, project):
    project.targets(dev=warehouse.output | {"role": "nope"})
    assert 'role "nope" does not exist' in project.cli("run").stderr
