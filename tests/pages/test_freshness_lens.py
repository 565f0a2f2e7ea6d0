"""The map turns red exactly when the freshness check would fail."""

from datetime import timedelta

import pytest

from tests.alerts.shop import make
from tests.projects import NOON
from tests.warehouses import on

SECOND, DAY = timedelta(seconds=1), timedelta(days=1)
pytestmark = on("duckdb")


def lens(project):
    return project.load().board().freshness["t"].verdict


@pytest.mark.parametrize(
    ("keys", "allowed"),
    [
        ({"interval": "1h"}, timedelta(minutes=66)),
        ({"interval": "1h", "column": "at", "grace": "0m"}, timedelta(hours=1)),
        ({"interval": "1d", "grace": "0m", "days": ["mon", "thu"]}, 3 * DAY),
    ],
)
def test_it_agrees_with_the_check_though_no_tick_has_run(warehouse, project, keys, allowed):
    warehouse.table("t", {"at": "timestamptz"}, [NOON])
    project.configure({"type": "freshness", **keys})
    assert lens(project) == "unknown"
    project.load().record("build", "t")
    for project.now, verdict, status in (
        (NOON + allowed - SECOND, "fresh", "passing"),
        (NOON + allowed + SECOND, "stale", "failing"),
    ):
        assert (lens(project), project.load().run(record=False).results[0].status) == (
            verdict,
            status,
        )


def test_without_an_active_check_thirty_days_are_allowed(warehouse, project):
    make(warehouse, "pass")
    project.configure({"name": "hourly", "type": "freshness", "interval": "1h"})
    project.load().record("build", "t")
    project.load().silence("t", "hourly", reason="noisy")
    project.now += 30 * DAY
    assert lens(project) == "fresh"
    project.now += SECOND
    assert lens(project) == "stale"
    project.load().never_stale("t")
    assert lens(project) == "never_stale"


def test_an_edited_check_counts_as_it_is_now(warehouse, project):
    make(warehouse, "pass")
    project.configure({"type": "freshness", "interval": "7d"})
    project.load().record("build", "t")
    project.now += 2 * DAY
    project.configure({"type": "freshness", "interval": "1d"})
    assert lens(project) == "stale"


def test_what_cant_be_known_is_neither_fresh_nor_stale(warehouse, project):
    warehouse.table("t", {"at": "timestamptz"}, [NOON])
    project.configure({"type": "freshness", "interval": "1h", "column": "at", "schedule": "daily"})
    project.run()
    project.now += DAY / 4
    assert lens(project) == "unknown"
    project.configure({"type": "freshness", "interval": "1d"})
    project.load().record("build", "t")
    warehouse.sql("drop table shop_data.t")
    project.run()
    assert lens(project) == "unknown"
