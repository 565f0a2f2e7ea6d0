"""A broken check is neither passing nor failing, costs no neighbour, and leaks nothing."""

import signal
import threading
from dataclasses import replace

import pytest

from tablehealth.warehouse.registry import adapter_class
from tests.projects import summary

CELL = "buyer@example.com"
ANNOUNCING = """
from tablehealth.__main__ import main
from tablehealth.warehouse.session import Session

query = Session.query

def announce(session, sql, *rest):
    if "th_rows" in sql:
        print("sending", flush=True)
    return query(session, sql, *rest)

Session.query = announce
main()
"""
NEIGHBOURS = [{"type": "not_null", "column": "x"}, {"type": "range", "column": "x", "max": 1}]


@pytest.fixture(autouse=True)
def _rows(warehouse):
    warehouse.table("t", {"x": "integer", "email": "text"}, [(1, f"to:\n{CELL}"), (2, CELL)])


@pytest.mark.parametrize(
    "broken",
    [
        {"type": "expression", "expression": "gone > 0"},
        {"type": "expression", "expression": "x >"},
        {"type": "expression", "expression": "no_such_function(x)"},
        {"type": "expression", "expression": "cast(email as int) > 0"},
        {"type": "expression", "expression": "count(*) > 0"},
        {"type": "not_null", "column": "email", "where": "gone = 1"},
        {"type": "metric", "aggregate": "sum(email)", "min": 0},
        {"type": "metric", "aggregate": "unnest(array_agg(x))", "min": 0},
        {"type": "relationships", "column": "x", "to": "gone", "to_column": "x"},
        {"type": "reconcile", "to": "gone"},
        {"type": "sql", "query": "select * from gone"},
    ],
)
def test_a_broken_check_costs_no_other_its_verdict(project, broken):
    results = project.check(NEIGHBOURS[0], broken, NEIGHBOURS[1], broken | {"name": "again"})
    assert summary(results) == [("passing", 0), ("error", None), ("failing", 1), ("error", None)]


def test_no_cell_value_leaves_the_warehouse_except_through_rows(warehouse, project):
    project.configure(
        {"name": "cast", "type": "expression", "expression": "cast(email as int) > 0"},
        {"type": "metric", "aggregate": "max(email)", "min": 0},
        {"type": "reconcile", "aggregate": "min(email)", "to": "t", "to_where": "x = 1"},
        {"type": "accepted_values", "column": "email", "values": ["other"]},
        {"type": "sql", "query": "select * from {{ this }} where cast(email as date) is null"},
    )
    reports = [project.path / "junit.xml", project.path / "summary.md"]
    shown = [project.cli("run", "-v", "--junit", reports[0], "--markdown", reports[1]).output]
    for command in (["run"], ["status", "t"], ["history", "t"], ["debug"]):
        shown += [project.cli(*command).output, project.cli(*command, "--format", "json").output]
    shown += [report.read_text() for report in reports]
    shown.append(str(warehouse.sql(f"select * from {warehouse.history}")))
    assert "tablehealth rows t cast" in shown[0]
    assert not [text for text in shown if "buyer" in text]
    assert CELL in project.cli("rows", "t", "cast").stderr


def test_a_slow_query_times_out_alone_and_is_recorded(warehouse, project):
    project.configure(
        {"type": "sql", "query": warehouse.slow_query},
        *NEIGHBOURS,
        timeout=f"{warehouse.quick_seconds}s",
    )
    run = project.run()
    assert summary(run.results) == [("error", None), ("passing", 0), ("failing", 1)]
    assert f"timed out after {warehouse.quick_seconds} s" in run.results[0].message
    assert project.state()["sql"].state == "error"


def test_plain_checks_get_one_more_try_after_a_shared_time_out(warehouse, project, monkeypatch):
    adapter = adapter_class(warehouse.output["type"])
    execute, sent = adapter.execute, []

    def slow_on_request(self, connection, sql, **options):
        sent.extend([sql] * ("th_0" in sql))
        return execute(self, connection, warehouse.slow_query if "12345" in sql else sql, **options)

    monkeypatch.setattr(adapter, "execute", slow_on_request)
    slow = {"type": "expression", "expression": "x < 12345"}
    results = project.check(slow, *NEIGHBOURS, timeout=f"{warehouse.quick_seconds}s")
    assert summary(results) == [("error", None), ("passing", 0), ("failing", 1)]
    assert len(sent) == 2


def test_a_slow_subquery_in_a_filter_times_out_alone(warehouse, project):
    slow = {"type": "unique", "column": "x", "where": f"exists ({warehouse.slow_query})"}
    results = project.check(slow, *NEIGHBOURS, timeout=f"{warehouse.quick_seconds}s")
    assert summary(results) == [("error", None), ("passing", 0), ("failing", 1)]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("command", [["run"], ["rows", "t", "sql"]], ids=["run", "rows"])
def test_an_interrupt_cancels_running_statements(warehouse, project, command, stop):
    project.configure({"type": "sql", "query": warehouse.slow_query})
    with project.start(*command, program=("-c", ANNOUNCING)) as process:
        assert process.stdout.readline() == "sending\n"
        warehouse.wait_until_busy()
        process.send_signal(stop)
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 130
    assert errors.endswith("Interrupted. Running statements were cancelled.\n")
    assert "Traceback" not in errors
    assert not warehouse.running_statements()
    assert project.state()["sql"].state == "not_evaluated"


def test_tables_run_side_by_side(warehouse, project, monkeypatch):
    adapter = adapter_class(warehouse.output["type"])
    execute, both_started = adapter.execute, threading.Barrier(2, timeout=60)

    def meet(self, connection, sql, **options):
        if "th_0" in sql:
            both_started.wait()
        return execute(self, connection, sql, **options)

    monkeypatch.setattr(adapter, "execute", meet)
    monkeypatch.setattr(adapter, "limits", replace(adapter.limits, shared_tables=1))
    warehouse.table("u", {"x": "integer"}, [1])
    results = project.check(tables={name: [{"type": "row_count"}] for name in "tu"})
    assert [result.status for result in results] == ["passing", "passing"]
