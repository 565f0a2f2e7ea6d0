"""The pages as files, and what they are drawn from."""

import re
from datetime import timedelta
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from tablehealth.pages import layout
from tablehealth.pages.charts import charts
from tablehealth.warehouse.session import Session
from tests.alerts.shop import CHECK, make
from tests.manifests import Artifacts
from tests.projects import NOON
from tests.warehouses import on

CELL = "buyer@example.com"


@on("duckdb")
def test_a_report_is_whole_and_read_only_and_replaces_only_itself(
    warehouse, project, tmp_path, monkeypatch
):
    monkeypatch.setenv("TOKEN", CELL)
    secret = {"type": "expression", "expression": "note <> '{{ env_var('TOKEN') }}'"}
    odd, folder = '"../A b"', tmp_path / "report"
    warehouse.table("t", {"x": "integer", "note": "text"}, [(-1, CELL)])
    make(warehouse, "pass", "../A b")
    project.configure(
        tables={"t": [CHECK | {"samples": 1}, secret], odd: [CHECK], "absent": [CHECK]}
    )
    project.run()
    written, pages = project.json("report", folder), list(tmp_path.rglob("*.html"))
    assert written["pages"] == len(pages)
    for page in pages:
        text = page.read_text()
        assert page.is_relative_to(folder)
        assert not re.search(f'method="post"|just now|{CELL}', text)
        links = re.findall(r'(?:href|src)="([^"#]+)', text)
        assert not [link for link in links if not (page.parent / link).is_file()]
    assert "there is no table" in (folder / "tables/absent/schema.html").read_text()
    (folder / "tables/absent/notes.html").write_text("mine")
    project.configure(CHECK)
    assert project.cli("report", folder).exit_code == 0
    assert [each.name for each in (folder / "tables/absent").iterdir()] == ["notes.html"]
    project.write("index.html", "mine")
    assert "is not from an earlier report" in project.cli("report", project.path).stderr
    assert (project.path / "index.html").read_text() == "mine"


@on("duckdb")
def test_a_monitors_chart_has_the_bands_of_its_verdicts(warehouse, project):
    rows = [
        (NOON - timedelta(days=n), c) for n in range(1, 40) for c in "ab" * 9 if (n, c) != (1, "b")
    ]
    warehouse.table("t", {"at": "timestamptz", "country": "text"}, rows)
    volume = {"type": "monitor", "metric": "volume", "time_column": "at", "segment_by": "country"}
    project.configure({"name": "volume", **volume})
    (result,) = project.run().results
    check = project.load().board().details(["t"])[0].checks["volume"]
    assert [each[-1] for each in check.bands.by_segment.values()] == result.predictions
    failing, passing = charts(check)
    assert (failing.points[-1].tone, passing.points[-1].tone) == ("failing", "passing")
    assert failing.band


@on("postgres")
def test_statements_dont_grow_with_tables_or_history(warehouse, project, monkeypatch, tmp_path):
    sent, query, counts = [], Session.query, []
    monkeypatch.setattr(Session, "query", lambda *given: sent.append(1) or query(*given))
    dbt = Artifacts(project)
    for names in "a", "bcdefg":
        for name in names:
            make(warehouse, "pass", name)
            dbt.model(name, checks=[CHECK])
            dbt.write().run()
        sent.clear()
        assert project.cli("report", tmp_path / "report").exit_code == 0
        counts.append(len(sent))
    assert counts[0] == counts[1]


@given(st.lists(st.tuples(st.integers(0, 14), st.integers(0, 14)), max_size=30), st.booleans())
def test_no_boxes_overlap_and_lineage_runs_to_the_right(pairs, cycles):
    pairs = {(str(a), str(b)) for a, b in pairs if a < b or (cycles and a > b)}
    parents = {str(n): [a for a, b in pairs if b == str(n)] for n in range(15)}
    layers = layout.columns(parents)
    rows = layout.rows(layers, parents)
    steps = {table: step for step, layer in enumerate(layers) for table in layer}
    assert steps.keys() == parents.keys()
    assert cycles or all(steps[a] < steps[b] for a, b in pairs)
    for layer in layers:
        assert all(b - a > 0.999 for a, b in pairwise(sorted(map(rows.get, layer))))
