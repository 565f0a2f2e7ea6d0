"""What `suggest` proposes, and what it leaves out."""

from dataclasses import replace
from datetime import timedelta

import pytest

from tablehealth import ConfigError
from tablehealth_adapters.duckdb_table import DuckDBAdapter
from tests.manifests import Artifacts
from tests.warehouses import on

pytestmark = on("duckdb")

# 2,000 rows over the 20 days before the tests' clock.
AT = "timestamp '2031-03-10 11:00' - to_seconds((1999 - i) * 864)"
ORDERS = f"""i as id, i % 50 as customer_id, ['new', 'paid'][i % 2 + 1] as status,
    i % 90 + 0.5 as amount, {AT} as created_at"""


@pytest.fixture
def make(warehouse, project):
    project.configure(tables={"orders": []})

    def make(columns, rows=2_000, name="orders"):
        query = f"select {columns} from range({rows}) as r(i)"
        warehouse.sql(f"create or replace table shop_data.{name} as {query}")

    return make


def proposed(project, type_=None, **options):
    checks = [each.check for each in project.load().suggest("orders", **options).suggestions]
    found = [{k: v for k, v in each.items() if k != "reason"} for each in checks]
    return [each for each in found if type_ in (None, each["type"])]


def test_written_suggestions_pass_next_month_and_catch_faults(warehouse, project, make):
    make(ORDERS)
    make("i as id", 50, "customers")
    before = (project.path / "tablehealth.yml").read_text()
    first = project.load().suggest("orders")
    assert (project.path / "tablehealth.yml").read_text() == before
    assert all(each.reason == each.check["reason"] for each in first.suggestions)

    assert project.load().suggest("orders", write=True).written.exit_code() == 0
    assert proposed(project) == []

    later = "select id + 2000, customer_id, status, amount * 1.5, created_at + interval 20 day"
    warehouse.sql(f"insert into shop_data.orders {later} from shop_data.orders")
    results = project.run(after=timedelta(days=20)).results
    assert {each.type: each.status for each in results} == dict.fromkeys(
        [
            "primary_key",
            "relationships",
            "not_null",
            "freshness",
            "accepted_values",
            "range",
            "monitor",
        ],
        "passing",
    )
    warehouse.sql(
        "insert into shop_data.orders select 1, 99, 'PAID', -1, null from range(40)",
    )
    assert {each.status for each in project.run(after=timedelta(days=3)).results} == {"failing"}


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        pytest.param("i % 90 as amount", {"min": 0, "max": "500"}, id="a wide ceiling"),
        pytest.param("2000 / (i % 997 + 1) as amount", {"min": 0}, id="none on a heavy tail"),
        pytest.param("i * 10 as amount", {"min": 0}, id="none on what grows"),
        pytest.param("i % 10 / 10 as discount", {"min": 0, "max": 1}, id="a fraction"),
        pytest.param("i % 10 + 40.5 as lat", {"min": -90, "max": 90}, id="a latitude"),
        pytest.param("i % 30 as temperature", None, id="it may go below zero"),
        pytest.param("i % 30 - 1 as amount", None, id="it does"),
        pytest.param("i + 5 as invoice_id", None, id="an id"),
        pytest.param("if(i = 7, 'nan'::double, i % 9) as amount", None, id="NaN"),
    ],
)
def test_ranges(project, make, column, expected):
    make(f"{AT} as created_at, {column}")
    found = [{k: c[k] for k in ("min", "max") if k in c} for c in proposed(project, "range")]
    assert found == [expected] * bool(expected)


def test_only_closed_and_impersonal_sets_are_listed(project, make):
    def of(*values):
        return f"{list(values)}[i % {len(values)} + 1]"

    private = {
        "first_name": of("Ada", "Bo"),
        "assignee": of("Ada", "Bo"),
        "pm": of("Ada King", "Bo Li"),
        "gender": of("f", "m"),
        "reply_to": of("a@example.com", "b@example.com"),
        "line": of("555 010 0199", "555 010 0198"),
        "why": of("it was late and it was broken", "no"),
        "template": of("{{ 1 }}", "b"),
    }
    others = {
        "customer_type": of("NO", "007"),
        "kind": "if(i = 0, 'rare', ['a', 'b'][i % 2 + 1])",
        "app": "if(i < 1500, 'v1', 'v2')",
        "store_id": of("s1", "s2"),
    }
    make(", ".join([f"{AT} as at_", *(f"{v} as {k}" for k, v in (private | others).items())]))
    suggested = project.load().suggest("orders", limit=30, write=True)
    assert [name for name in private if suggested.profile.column(name).values] == []
    assert [s.assertion for s in suggested.suggestions if "values" in s.check] == [
        "customer_type is one of 007, NO",
        "kind is one of a, b, rare, tolerating 0.5%",
    ]
    assert suggested.written.exit_code() == 0


@pytest.mark.parametrize(
    ("columns", "rows", "expected"),
    [
        pytest.param("i % 3 as a, i as order_id", 5, {"column": "order_id"}, id="its own id"),
        pytest.param("i * 37 as customer_id", 30, None, id="unique by chance"),
        pytest.param(
            "i // 4 as cart_id, i % 4 as line", 400, {"columns": ["cart_id", "line"]}, id="compound"
        ),
        pytest.param("i // 2 as a, i % 397 as b", 400, None, id="a pair by chance"),
        pytest.param("uuid() as id", 9, {"column": "id"}, id="a UUID"),
    ],
)
def test_keys(project, make, columns, rows, expected):
    make(columns, rows)
    found = proposed(project, "primary_key")
    assert found == ([{"type": "primary_key", **expected}] if expected else [])


def test_a_table_that_has_stopped_gets_no_check_that_fails_at_once(project, make):
    make(ORDERS)
    project.now += timedelta(days=30)
    suggested = project.load().suggest("orders", write=True)
    assert "The newest created_at is of 2031-03-10" in suggested.notices[0]
    assert {each.status for each in suggested.written.results} == {"passing"}


def test_weekends_are_left_off_the_clock(project, make):
    make("date '2031-03-10' - (i // 5 * 7 + [0, 3, 4, 5, 6][i % 5 + 1])::int as day", 30)
    assert proposed(project, "freshness")[0]["days"] == ["mon", "tue", "wed", "thu", "fri"]


def test_what_dbt_asserts_is_left_out(project, make):
    make(ORDERS)
    make("i as id", 50, "customers")
    dbt = Artifacts(project)
    orders = dbt.model("orders")
    dbt.model("customers")
    dbt.test("unique", orders, column_name="ID")
    dbt.test("accepted_values", orders, column_name="status", values=["new", "paid"])
    dbt.test("dbt_expectations.expect_column_values_to_be_between", orders, column_name="amount")
    dbt.test("not_null", orders, column_name="customer_id")
    dbt.test("not_null", orders, column_name="status", config={"where": "id > 5"})
    dbt.write()
    found = proposed(project)
    assert found[:3] == [
        {"type": "not_null", "column": "id"},
        {
            "type": "relationships",
            "column": "customer_id",
            "to": "ref('customers')",
            "to_column": "id",
        },
        {"type": "not_null", "columns": ["created_at", "status", "amount"], "tolerate": "0.5%"},
    ]
    assert [each["type"] for each in found[3:]] == ["freshness", "monitor"]


def test_the_limit_and_the_never_stale_mark_hold(project, make):
    make(ORDERS)
    checks = [{"type": "row_count"}, {"type": "row_count", "min": 2, "name": "off"}]
    project.configure(*checks, table="orders", limits={"checks_per_table": 2})
    project.load().silence("orders", "off", reason="It takes no slot.")
    project.load().never_stale("orders")
    suggested = project.load().suggest("orders", write=True)
    assert [each.check["type"] for each in suggested.suggestions] == ["primary_key"]
    assert "limits.checks_per_table" in suggested.notices[0]


def test_a_wide_table_stays_within_the_adapters_limits(project, make, monkeypatch):
    monkeypatch.setattr(DuckDBAdapter, "limits", replace(DuckDBAdapter.limits, select_columns=40))
    make(", ".join([*(f"i % 7 as c{n}" for n in range(300)), "i as id"]), 100)
    suggested = project.load().suggest("orders")
    assert len(suggested.profile.columns) < 10
    assert suggested.suggestions[0].assertion == "id is unique and never NULL"
    assert suggested.notices[0].startswith("Not profiled: 29")
    assert [c.name for c in project.load().profile("orders", columns="C299").columns] == ["c299"]


def test_the_command(project, make):
    make(ORDERS, name="fresh")
    make("i as id", 0)
    assert "has no rows" in project.cli("suggest", "orders").stdout
    assert "- {type: primary_key, column: id}" in project.cli("suggest", "fresh").stdout
    written = project.json("suggest", "fresh", "--write", "--limit", "1")["written"]
    assert [(each["table"], each["status"]) for each in written["results"]] == [
        ("fresh", "passing")
    ]
    for words, message in (["frsh"], "Did you mean"), (["fresh", "--column", "x"], "no column `x`"):
        failed = project.cli("suggest", *words)
        assert (failed.exit_code, message in failed.stderr) == (2, True)
    with pytest.raises(ConfigError, match="at least 1"):
        project.load().suggest("fresh", limit=0)


def test_a_flaw_that_rules_out_a_check_is_told(project, make):
    make("greatest(i, 1) as id, i - 2 as amount")
    assert project.load().suggest("orders").notices == [
        "id looks like the key, but repeats or is NULL in 1 row.",
        "amount has negative values.",
    ]


def test_what_belongs_to_one_load_is_not_taken_for_a_rule(project, make):
    source = "['a.csv', 'b.csv'][i % 2 + 1] as source"
    make(f"i as product_id, date '2031-03-09' as snapshot_date, {source}", 300)
    found = {each["type"]: each for each in proposed(project)}
    assert (sorted(found), found["not_null"]["tolerate"]) == (
        ["not_null", "primary_key", "row_count"],
        "6",
    )
    assert found["primary_key"]["columns"] == ["product_id", "snapshot_date"]
