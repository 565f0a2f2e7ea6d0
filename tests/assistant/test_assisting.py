"""What an assistant is told, and what it is refused."""

import pytest

from tablehealth import ConfigError
from tablehealth.reports.json_report import to_json
from tests.manifests import Artifacts
from tests.projects import Folder
from tests.warehouses import on
from tests.warehouses.local import DuckDB

FAILS, PASSES = {"type": "row_count", "min": 9}, {"type": "row_count"}


@pytest.fixture(scope="module")
def lineage(request, tmp_path_factory):
    """`raw` fails and feeds `orders` through an ephemeral model. `rates` passes."""
    warehouse = DuckDB(request)
    project = Folder(tmp_path_factory.mktemp("lineage"), warehouse.output)
    for name in ("raw", "orders", "rates", "broken"):
        warehouse.table(name, {"id": "integer"}, [1])
    dbt = Artifacts(project)
    raw = dbt.source("raw", meta={"tablehealth": {"checks": [FAILS]}})
    paid = dbt.model("paid", raw, relation_name=None, config={"materialized": "ephemeral"})
    dbt.model("orders", paid, checks=[PASSES])
    dbt.model("rates", checks=[PASSES])
    dbt.model("broken", checks=[{"type": "not_null", "column": "gone"}])
    dbt.source("elsewhere", relation_name=dbt.relation("elsewhere", "other"))
    dbt.write().run(profiles_dir=project.path, target="dev")
    return project.load(profiles_dir=project.path, target="dev").assisting


@pytest.mark.parametrize(
    ("sql", "verdict", "read", "upstream"),
    [
        ("select * from rates", "passing", "rates", ""),
        ('select * from "SHOP_DATA"."Raw"', "failing", "raw", ""),
        (
            "select * from shop.shop_data.orders join rates using (id)",
            "failing",
            "orders rates",
            "raw",
        ),
        ("with raw as (select * from rates) select * from RAW", "passing", "rates", ""),
        ("with raw as (select * from raw) select * from raw", "failing", "raw", ""),
        ("select 'from raw' from rates -- join raw", "passing", "rates", ""),
        ("select 1 from rates; select (select 1 from raw)", "failing", "raw rates", ""),
        ("create table shop_data.new as select * from rates", "passing", "rates", ""),
        ("{{ config(tags='a') }} select * from {{ ref('rates') }}", "passing", "rates", ""),
        ("select * from {{ source('raw', 'raw') }}", "failing", "raw", ""),
        ("select * from {{ ref('paid') }}", "failing", "paid", "raw"),
        ("select * frm raw wher (", "failing", "raw", ""),
        ("select * from rates, (table raw)", "failing", "raw rates", ""),
        ("select * frm rates wher (", "unknown", "rates", ""),
        ("select * from rates, other.rates", "unknown", "rates", ""),
        ("select * from rates, query_table('raw')", "unknown", "rates", ""),
        ("select * from rates, {{ ref('absent') }}", "unknown", "rates", ""),
        ("select * from rates, {{ env_var('PATH') }}", "unknown", "rates", ""),
        ("select * from broken", "unknown", "broken", ""),
        ("select * from elsewhere", "unknown", "elsewhere", ""),
        ("select * from rates {# open", "unknown", "rates", ""),
        ("select * from {{ ref(" + "1" * 60 + " }}", "unknown", "", ""),
        ("with recursive raw as (select * from raw) select * from raw", "failing", "raw", ""),
        ("select own_macro() from rates", "unknown", "rates", ""),
        ("select 1", "unknown", "", ""),
        ("", "unknown", "", ""),
    ],
)
def test_a_query_comes_with_its_warning(lineage, sql, verdict, read, upstream):
    found = lineage.check_sql(sql)

    def names(tables):
        return " ".join(each.table.rpartition(".")[2] for each in tables)

    assert (found.verdict, names(found.read), names(found.upstream)) == (verdict, read, upstream)
    assert verdict == "failing" or bool(found.doubts) == (verdict == "unknown")


@on("duckdb")
def test_no_cell_value_is_told(warehouse, project):
    columns = {"id": "integer", "region": "text", "pay": "integer", "at": "timestamp"}
    warehouse.table("t", columns, [(None, "CELL", 987_654, "2031-03-09 07:47:00")])
    warehouse.table("u", columns)
    checks = {
        "sampled": {"type": "not_null", "column": "id", "samples": 5},
        "extreme": {"type": "metric", "aggregate": "max(pay)", "max": 1},
        "grouped": {"type": "reconcile", "to": "u", "group_by": "region"},
        "segmented": {"type": "monitor", "metric": "volume", "segment_by": "region", "min": 5},
        "learning": {"type": "monitor", "metric": "volume", "segment_by": "region"},
        "fresh": {"type": "freshness", "interval": "1h", "column": "at"},
        "cast": {"type": "expression", "expression": "cast(region as integer) > 0"},
    }

    def everything():
        it = project.load().assisting
        told = [it.tables(), it.check_sql("from t"), *(it.explain("t", name) for name in checks)]
        assert not [cell for cell in ("CELL", "987", "07:47") if cell in to_json(told)]
        return {each.check: each.observed for each in it.checks("t").checks}

    project.configure(*({"name": name, **keys} for name, keys in checks.items()))
    recorded = to_json(project.run())
    assert all(cell in recorded for cell in ("CELL", "987", "07:47"))
    observed = everything()
    assert [observed[name] for name in ("sampled", "grouped", "segmented", "fresh")] == [
        "1 of 1 row holds NULL",
        "1 of 1 group disagrees",
        "1 of 1 segment is unusual",
        "updated 1 day 4 hours ago",
    ]
    # The old messages stay in the history when the checks become harmless ones.
    project.configure(*({"name": name, **PASSES} for name in checks))
    project.load().silence("t", "grouped", reason="Its message stays too.")
    everything()
    assert project.load().assisting.check_sql("from t").verdict == "failing"


@on("duckdb")
def test_a_silenced_failure_or_an_old_verdict_is_no_all_clear(warehouse, project):
    warehouse.table("t", {"id": "integer"}, [1])
    project.configure({"name": "fine", **PASSES}, {"name": "noisy", **FAILS})
    project.run()
    project.load().silence("t", "noisy", reason="Later.")
    project.configure({"name": "fine", **PASSES, "max": 5}, {"name": "noisy", **FAILS})
    assert project.load().assisting.check_sql("from t").doubts == [
        "A verdict is out of date on t.",
        "A failing check was silenced on t.",
    ]


@on("duckdb")
def test_without_dbt_a_parent_is_upstream(warehouse, project):
    for name in ("t", "parent"):
        warehouse.table(name, {"id": "integer"}, [1])
    link = {"type": "relationships", "column": "id", "to": "parent", "to_column": "id"}
    project.configure(tables={"t": [link], "parent": [FAILS]})
    project.run()
    (above,) = project.load().assisting.check_sql("from t").upstream
    assert (above.table, above.upstream_of) == ("parent", ["t"])


@on("duckdb")
def test_replies_are_bounded_on_a_large_project(project):
    many = [{"type": "not_null", "column": f"c{n}", "reason": "why " * 500} for n in range(100)]
    project.configure(tables={"t": many} | {f"t{n}": [PASSES] for n in range(999)})
    it = project.load().assisting
    listing = it.tables()
    assert (listing.total, len(listing.tables), listing.next_offset) == (1_000, 50, 50)
    assert [each.table for each in it.tables("T99", offset=9).tables] == ["t998"]
    warning = it.check_sql("select 1 from " + ", ".join(f"t{n}" for n in range(999)))
    assert warning.verdict == "unknown"
    assert max(len(to_json(each, None)) for each in (listing, it.checks("t"), warning)) < 25_000


@on("duckdb")
def test_what_is_refused_leaves_no_trace(warehouse, project):
    for name in ("t", "salaries"):
        warehouse.table(name, {"id": "integer", "email": "text"}, [(1, "a")])
    project.write(
        "macros/own.sql",
        """
        {% macro in_table(of) %} select * from shop_data.{{ of }} where false {% endmacro %}
        {% macro setting(of) %} select '{{ env_var(of, "") }}' {% endmacro %}
        {% macro typed(column, of) %}
          select * from {{ "shop_data." ~ of if column.kind == "text" else this }}
        {% endmacro %}
        """,
    )
    checks = [
        {"name": "sampled", "type": "not_null", "column": "id", "samples": 3},
        {"name": "guarded", "type": "freshness", "interval": "1d"},
        {"name": "theirs", "type": "sql", "query": "select * from shop_data.salaries"},
    ]
    project.configure(tables={"t": checks, warehouse.history: []})
    project.load().protect("t", "guarded")
    file, count = project.path / "tablehealth.yml", f"select count(*) from {warehouse.history}"
    before, it = (file.read_text(), warehouse.sql(count)), project.load().assisting

    def add(table="t", **keys):
        return lambda: it.add_check(table, keys, "Why.")

    for attempt, message in [
        (add("other.salaries", **PASSES), "no table matches"),
        (add("tablehealth_history", **PASSES), "not a table that an assistant may read"),
        (lambda: it.profile("other.salaries"), "no table matches"),
        (lambda: it.profile(warehouse.history), "not a table that an assistant may read"),
        (add(type="unique", column="id", samples=1), "`samples`"),
        (add(type="unique", column="id", **{"samples: 5 #": 1}), "not a key"),
        (add(type="unique", column="id", protected=True), "`protected`"),
        (add(type="reconcile", to="t", to_target="dev"), "`to_target`"),
        (add(type="reconcile", to="t", group_by="email"), "look personal"),
        (add(type="in_table", of="salaries"), "not one of the project's tables"),
        (add(type="in_table", of="t, range(1)"), "a word or a number"),
        (add(type="typed", column="email", of="salaries"), "not one of the project's tables"),
        (add(type="setting", of="PATH"), "environment variable"),
        (lambda: it.add_check("t", PASSES, " "), "needs a reason"),
        (lambda: it.rewrite_check("t", "sampled", {"where": "id = 1"}, "Why."), "`samples`"),
        (lambda: it.rewrite_check("t", "theirs", {"tolerate": 1}, "Why."), "project's tables"),
        (lambda: it.rewrite_check("t", "guarded", {"interval": "9d"}, "Why."), "protected"),
        (lambda: it.silence("t", "guarded", "Why."), "protected"),
        (lambda: it.never_stale("t", "Why."), "protected"),
        (lambda: it.never_stale("t", ""), "needs a reason"),
    ]:
        with pytest.raises(ConfigError, match=message):
            attempt()
    assert (file.read_text(), warehouse.sql(count)) == before
    assert add(type="in_table", of="t")().status == "passing"


@on("duckdb")
def test_a_new_table_gets_a_check_and_its_failed_build_is_no_all_clear(warehouse, project):
    warehouse.table("new", {"id": "integer"}, [1])
    project.configure(tables={"t": []})
    assert project.load().assisting.profile("new").profile.rows == 1
    assert project.load().assisting.add_check("new", PASSES, "Why.").status == "passing"
    for status, verdict in ("failure", "unknown"), ("success", "passing"):
        project.load().record("build", "new", status=status)
        assert project.load().assisting.check_sql("from new").verdict == verdict
