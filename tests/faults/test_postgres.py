"""The network, the server, its disk or the login's grants fail during a run."""

from pathlib import Path

import pytest

from tests.faults.proxy import proxy_to
from tests.faults.stepping import limit_files
from tests.warehouses import on

pytestmark = on("postgres")
GONE = "the connection was lost|can't connect to the target `dev`"


@pytest.fixture
def server(warehouse):
    yield warehouse.server
    warehouse.server.crash()  # A failed test may have left it stopped.
    warehouse.server.start()


@pytest.fixture
def proxy(warehouse, project):
    with proxy_to(warehouse.server.port) as proxy:
        project.targets(dev=warehouse.output | {"port": proxy.port})
        yield proxy


def test_connections_dropped_at_each_step_cost_nothing(shop, proxy):
    for run in shop.at_each_step(only="before"):
        proxy.cut()
        assert shop.judge(run.finish()) == "unharmed"
        assert shop.recovers() == 1


def test_a_reply_lost_at_each_step_costs_nothing(shop, proxy):
    outcomes = []
    for run in shop.at_each_step(only="before"):
        proxy.loses_a_reply = True
        outcomes.append(shop.judge(run.finish(), GONE))
        assert shop.recovers() == 1
    assert set(outcomes[1:]) == {"unharmed"}  # The first connection is tried once.


def test_a_restart_at_each_step_costs_nothing(shop, server):
    for run in shop.at_each_step(first_run=False, only="before"):
        server.crash()
        server.start()
        assert shop.judge(run.finish()) == "unharmed"
        assert shop.recovers() == 1


def test_a_server_that_stays_down_from_each_step(shop, server):
    outcomes = set()
    for run in shop.at_each_step(only="before"):
        server.crash()
        ending = run.finish()
        server.start()
        outcomes.add(shop.judge(ending, GONE))
        shop.recovers()
    assert {"nothing checked", "harmed"} <= outcomes


def test_the_servers_disk_full_from_each_step(shop, server):
    outcomes = set()
    for run in shop.at_each_step(only="before"):
        first = int((server.folder / "data/postmaster.pid").read_text().split()[0])
        others = Path(f"/proc/{first}/task/{first}/children").read_text().split()
        for pid in (first, *map(int, others)):
            limit_files(pid, 0, server.system_user)
        ending = run.finish()
        server.crash()
        server.start()
        # It has a code for a disk that is really full, but none for this limit.
        outcomes.add(shop.judge(ending, f"{GONE}|SQLSTATE XX000"))
        shop.recovers()
    assert "harmed" in outcomes


@pytest.mark.parametrize("first_run", [True, False], ids=["first run", "later run"])
def test_grants_revoked_at_each_step(shop, warehouse, project, first_run):
    group, login = warehouse.user()["user"], warehouse.user()
    grant, revoke = f"grant {group} to {login['user']}", f"revoke {group} from {login['user']}"
    warehouse.sql(
        f"{grant}; grant create on database postgres to {group};"
        f" grant usage on schema {warehouse.schema} to {group};"
        f" grant select on all tables in schema {warehouse.schema} to {group}"
    )
    project.targets(dev=warehouse.output | login)
    for run in shop.at_each_step(first_run=first_run, only="before"):
        warehouse.sql(f"reassign owned by {login['user']} to {group}; {revoke}")
        ending = run.finish()
        warehouse.sql(grant)
        shop.judge(ending, "permission denied|must be owner")
        shop.recovers()


def test_debug_names_the_grant_that_only_the_server_needs(warehouse, project):
    warehouse.table("t", {"x": "integer"}, [1])
    project.configure({"type": "row_count"})
    project.run()
    assert (
        project.cli("client", "create", "etl", "--scope", "SCOPE_DATACHECKS_TRIGGER").exit_code == 0
    )
    assert "1 client can be read" in project.cli("debug").stdout
    login = warehouse.user()
    project.targets(dev=warehouse.output | login)
    for _ in "schemas", "tables":
        warehouse.sql("".join(project.json("debug")["missing_grants"]) or "select")
    done = project.cli("debug")
    assert done.exit_code == 0
    assert f"tablehealth_clients TO {login['user']};" in done.stdout
