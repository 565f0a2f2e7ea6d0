"""The disk fills, or another program takes the file, during a run."""

import duckdb
import pytest

from tests.faults.stepping import limit_files
from tests.warehouses import on

pytestmark = on("duckdb")
IN_USE = r"is in use by another program \(PID \d+\)"


@pytest.fixture
def history_file(shop, warehouse, project):
    """The history is kept in a file of its own, which the first run creates."""
    project.targets(dev=warehouse.output, keeper={"type": "duckdb", "path": "history.duckdb"})
    shop.settings["history"] = {"target": "keeper"}
    return project.path / "history.duckdb"


@pytest.mark.parametrize("room", [0, 5_000], ids=["no room", "room for part of a write"])
def test_the_disk_full_from_each_step(shop, room):
    outcomes = set()
    for run in shop.at_each_step(only="before", first_run=not room):
        limit_files(run.process.pid, room)
        outcomes.add(shop.judge(run.finish(), "File too large"))
        shop.recovers()
    assert "harmed" in outcomes


@pytest.mark.parametrize("room", [0, 5_000], ids=["no room", "room for part of a header"])
def test_a_history_file_that_did_not_fit_is_not_left_behind(shop, history_file, room):
    shop.start_afresh()
    run = shop.start()
    limit_files(run.process.pid, room)
    assert shop.judge(run.finish(), "File too large") == "harmed"
    assert not list(history_file.parent.glob("*.duckdb*"))
    assert shop.recovers() == 1


def test_eight_first_runs_create_the_history_file_once(shop, history_file):
    runs = shop.first_runs_in_step(8)
    assert [shop.judge(run.finish()) for run in runs] == ["unharmed"] * 8
    assert list(history_file.parent.glob("*.duckdb*")) == [history_file]
    assert shop.recovers() == 1


@pytest.mark.parametrize("held", ["the tables", "the history"])
def test_a_file_taken_at_each_step(shop, warehouse, history_file, held):
    """It can be taken only until the run has opened it."""
    shop.settings["lock_timeout"] = "200ms"
    file, outcomes = warehouse.path if held == "the tables" else history_file, set()
    for run in shop.at_each_step(only="before", first_run=False):
        try:
            holder = duckdb.connect(file)
        except duckdb.IOException:
            outcomes.add(shop.judge(run.finish()))
        else:
            with holder:
                ending = run.finish()
            outcomes.add(shop.judge(ending, IN_USE))
        assert shop.recovers() == 1
    assert outcomes == {"unharmed", "nothing checked" if held == "the tables" else "harmed"}
