import json
from datetime import datetime, timedelta
from pathlib import Path

import duckdb
import pytest

from tablehealth.history.events import FORMAT_VERSION
from tests.stored.writing import a_project, all_that_is_read


def as_far_as(recorded, found):
    """A later release may add fields."""
    if isinstance(recorded, dict):
        return {key: as_far_as(each, found[key]) for key, each in recorded.items()}
    if isinstance(recorded, list):
        return [as_far_as(*pair) for pair in zip(recorded, found, strict=True)]
    return found


@pytest.mark.parametrize("number", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("with_checkpoint", [True, False])
def test_it_opens_whole_and_goes_on(tmp_path, monkeypatch, web, number, with_checkpoint):
    fixture = Path(__file__).with_name(f"format_{number}")
    monkeypatch.setenv("HOOK", web.url)
    project, stored = a_project(tmp_path, fixture), json.loads((fixture / "read.json").read_text())
    project.now = datetime.fromisoformat(stored["now"])
    with duckdb.connect(tmp_path / "shop.duckdb") as database:
        database.execute((fixture / "history.sql").read_text(encoding="utf-8"))
        if not with_checkpoint:
            deleted = database.execute("delete from main_tablehealth.tablehealth_checkpoints")
            assert deleted.fetchone() == (1,)
    assert as_far_as(stored["read"], all_that_is_read(project)) == stored["read"]

    since = project.state()["positive"].failing_since
    run = project.run(after=timedelta(hours=1))
    results = {each.check: each for each in run.results}
    assert (run.record_error, results["positive"].failing_since) == (None, since)
    assert results["noisy"].silenced
    assert results["volume"].message.startswith("already measured")
    assert [alert["table"] for _, alert in web.alerts()] == ["schedule:nightly"]
