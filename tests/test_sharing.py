"""Small tables share a statement, and each still fares as it would alone."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tablehealth.runner import execute
from tablehealth.warehouse.registry import adapter_class
from tablehealth.warehouse.session import Session
from tests.projects import summary
from tests.warehouses import on, wait_for

NAMES = "abcde"
CHECKS = [
    {"type": "range", "column": "x", "max": 1},
    {"type": "metric", "aggregate": "max(x)", "max": 2},
    {"type": "relationships", "column": "x", "to": "a", "to_column": "x"},
]
ALONE = {
    name: [("failing" if n else "passing", n), ("failing" if n > 1 else "passing", None)]
    for n, name in enumerate(NAMES)
}
ALONE = {name: [*found, found[0]] for name, found in ALONE.items()}
BROKEN = [("error", None)] * len(CHECKS)


@pytest.fixture
def sent(warehouse, project, monkeypatch):
    """The statements that measure checks. The tables hold 1; 1 and 2; and so on."""
    for n, name in enumerate(NAMES, start=1):
        warehouse.table(name, {"x": "integer"}, range(1, n + 1))
        warehouse.sql(f"analyze {warehouse.schema}.{name}")
    project.configure(tables=dict.fromkeys(NAMES, CHECKS))
    query, found = Session.query, []

    def noting(session, sql, *rest):
        found.extend([sql] * ("th_0" in sql))
        return query(session, sql, *rest)

    monkeypatch.setattr(Session, "query", noting)
    return found


def verdicts(project):
    found = summary(project.run(record=False).results)
    return {name: found[n * len(CHECKS) :][: len(CHECKS)] for n, name in enumerate(NAMES)}


@pytest.mark.parametrize(
    ("limit", "statements"),
    [
        ({}, 1),
        ({"shared_tables": 1}, 5),
        ({"shared_tables": 2}, 3),
        ({"select_columns": 16}, 3),
        ({"statement_bytes": 2_000}, 5),
    ],
)
def test_tables_share_within_the_limits(warehouse, project, sent, monkeypatch, limit, statements):
    adapter = adapter_class(warehouse.output["type"])
    monkeypatch.setattr(adapter, "limits", replace(adapter.limits, **limit))
    assert verdicts(project) == ALONE
    assert len(sent) == statements
    assert max(map(len, sent)) <= adapter.limits.statement_bytes


def test_a_view_a_larger_table_and_a_users_query_stand_alone(warehouse, project, sent):
    warehouse.sql(f"""
        create view {warehouse.schema}.v as select 1 as x;
        create table {warehouse.schema}.larger as select x from generate_series(1, 60000) as s(x);
        analyze {warehouse.schema}.larger
    """)
    own = {"type": "sql", "query": "select 1 from {{ this }}"}
    project.check(tables=dict.fromkeys(["a", "b", "v", "larger"], CHECKS) | {"c": [own]})
    assert len(sent) == 4


@on("postgres")
def test_tables_that_were_never_analysed_share(warehouse, project):
    for name in NAMES:
        warehouse.table(name, {"x": "integer"}, [1])
    project.configure(tables=dict.fromkeys(NAMES, CHECKS))
    wait_for(lambda: project.run(record=False).statements < len(NAMES))


def test_a_broken_check_costs_no_other_table(project, sent):
    broken = {"type": "expression", "expression": "no_such_function(x)"}
    project.configure(tables=dict.fromkeys(NAMES, CHECKS) | {"c": [broken, *CHECKS[1:]]})
    assert verdicts(project) == ALONE | {"c": [BROKEN[0], *ALONE["c"][1:]]}


def test_nor_does_a_table_that_is_dropped_after_the_look_up(warehouse, project, sent, monkeypatch):
    adapter = adapter_class(warehouse.output["type"])
    found, look_up = [], adapter.look_up

    def remembering(*arguments):
        found.append(look_up(*arguments))
        return found[0]

    monkeypatch.setattr(adapter, "look_up", remembering)
    assert verdicts(project) == ALONE
    warehouse.sql(f"drop table {warehouse.schema}.c")
    assert verdicts(project) == ALONE | {"c": BROKEN}


@on("postgres")
def test_nor_does_one_that_is_denied(warehouse, project, sent):
    login, schema = warehouse.user(), warehouse.schema
    warehouse.sql(f"""
        grant usage on schema {schema} to {login["user"]};
        grant select on all tables in schema {schema} to {login["user"]};
        revoke select on {schema}.c from {login["user"]}
    """)
    project.targets(dev=warehouse.output | login)
    assert verdicts(project) == ALONE | {"c": BROKEN}


@on("postgres")
def test_nor_does_one_that_is_locked(warehouse, project, sent, monkeypatch):
    monkeypatch.setattr(execute, "_SHARED_SECONDS", 0.1)
    project.configure(tables=dict.fromkeys(NAMES, CHECKS), timeout="1s")
    with warehouse.connect() as connection, connection.transaction():
        connection.execute(f"lock table {warehouse.schema}.c")
        assert verdicts(project) == ALONE | {"c": BROKEN}


@on("postgres")
def test_a_slow_table_still_gets_its_whole_time_out(project, sent, monkeypatch):
    monkeypatch.setattr(execute, "_SHARED_SECONDS", 0.1)
    slow = CHECKS[0] | {"where": "pg_sleep(0.05) is not null"}
    project.configure(tables=dict.fromkeys(NAMES, CHECKS) | {"c": [slow, *CHECKS[1:]]})
    assert verdicts(project) == ALONE
    assert len(sent) == 1 + len(NAMES)


@on("postgres")
def test_a_load_that_takes_the_tables_in_another_order_is_not_killed(warehouse, project, sent):
    with warehouse.connect() as loader, ThreadPoolExecutor(1) as pool:
        loader.execute(f"begin; lock {warehouse.schema}.b")
        run = pool.submit(verdicts, project)
        wait_for(lambda: sent)
        time.sleep(1.2)  # Past the one look for a deadlock that a waiting statement would take.
        loader.execute(f"lock {warehouse.schema}.e; commit")
        assert run.result() == ALONE
