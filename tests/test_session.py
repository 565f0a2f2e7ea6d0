"""What the core does about each fault, whatever the warehouse."""

from dataclasses import replace

import pytest

from tablehealth.operations.connecting import connections
from tablehealth.warehouse.adapter import Access
from tablehealth.warehouse.faults import Fault, WarehouseError
from tablehealth.warehouse.registry import adapter_class
from tests.warehouses import on, wait_for

pytestmark = on("duckdb")
CHECKS = [{"type": "row_count"}, {"type": "not_null", "column": "x"}]


@pytest.fixture
def adapter(warehouse, monkeypatch):
    warehouse.table("t", {"x": "integer"}, [1])
    warehouse.table("u", {"x": "integer"}, [1])
    found = adapter_class("duckdb")
    monkeypatch.setattr(found, "retry_pauses", (0, 0))
    monkeypatch.setattr(found, "limits", replace(found.limits, shared_tables=1))
    return found


@pytest.mark.parametrize(
    ("fault", "tries"),
    [
        pytest.param(Fault.BAD_SQL, 6, id="split"),
        pytest.param(Fault.TRANSIENT, 6, id="retried a bounded number of times"),
        pytest.param(Fault.TIMED_OUT, 2, id="a time-out is paid for once"),
        pytest.param(Fault.TOO_COSTLY, 2, id="a limit is not got around"),
        pytest.param(Fault.NEEDS_PERSON, 1, id="nothing more is sent"),
    ],
)
def test_how_often_two_tables_are_tried(adapter, project, monkeypatch, fault, tries):
    execute, sent = adapter.execute, []

    def failing(self, connection, sql, **options):
        if "th_0" not in sql:
            return execute(self, connection, sql, **options)
        sent.append(sql)
        raise WarehouseError("no", fault=fault)

    monkeypatch.setattr(adapter, "execute", failing)
    results = project.check(tables={"t": CHECKS, "u": CHECKS}, concurrency=1)
    assert ({result.status for result in results}, len(sent)) == ({"error"}, tries)


def test_a_login_that_is_refused_later_is_not_tried_again(adapter, project, monkeypatch):
    connect, tries = adapter.connect, []

    def only_once(self, *arguments):
        tries.append(1)
        if len(tries) > 1:
            raise WarehouseError("wrong password", fault=Fault.NEEDS_PERSON)
        return connect(self, *arguments)

    monkeypatch.setattr(adapter, "connect", only_once)
    project.configure(*CHECKS)
    with connections(project.load()._config) as sessions:
        session = sessions.open("dev")

        def while_the_only_connection_is_lent(_):
            waiting = [sessions.submit(session.query, "select 1")]
            wait_for(lambda: len(tries) > 1 and session._login._refused)
            return waiting + [sessions.submit(session.query, "select 1") for _ in range(4)]

        waiting = session.call(while_the_only_connection_is_lent)
        assert [each.result().rows for each in waiting] == [[(1,)]] * 5
    assert len(tries) == 2


def test_writes_are_paced_to_the_warehouses_rate(adapter, project, monkeypatch):
    pauses = []
    monkeypatch.setattr(adapter, "limits", replace(adapter.limits, writes_per_ten_seconds=3))
    monkeypatch.setattr("tablehealth.warehouse.session.time.sleep", pauses.append)
    project.configure(*CHECKS)
    with connections(project.load()._config) as sessions:
        session = sessions.open("dev", Access.WRITE)
        for waits_so_far in (0, 0, 0, 1):
            assert session.write("insert into shop_data.t values (1), (2)") == 2
            assert len(pauses) == waits_so_far
    assert 0 < pauses[0] <= 10


def test_bytes_are_recorded_per_statement_and_summed(adapter, warehouse, project, monkeypatch):
    execute = adapter.execute

    def billed(*arguments, **options):
        return execute(*arguments, **options)._replace(bytes_scanned=3 << 20, query_id="q")

    monkeypatch.setattr(adapter, "execute", billed)
    monkeypatch.setattr(adapter, "bills_statements", True)
    monkeypatch.setattr(adapter, "estimate", lambda *_: 1 << 30)
    project.configure(tables={"t": CHECKS, "u": CHECKS})
    assert "scanning 6.0 MiB" in project.cli("run").stdout
    query = f"select bytes_scanned, details from {warehouse.history} where kind = 'statement'"
    details = '{"query_id": "q", "checks": ["row_count", "not_null x"]}'
    assert warehouse.sql(query) == [(3 << 20, details)] * 2
    assert "2 statements would scan 2.0 GiB in all" in project.cli("compile", "--cost").stdout
