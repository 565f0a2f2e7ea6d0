"""What an assistant's check may read, in each dialect. Nothing here connects to a warehouse."""

import pytest

from tablehealth import ConfigError, Project
from tablehealth.checks.kinds import kind_named
from tablehealth.checks.table import NamedCheck
from tablehealth.config.yaml_edit import flow
from tablehealth.config.yaml_file import read_strictly
from tablehealth.errors import TablehealthError
from tablehealth.history.state import CheckState
from tablehealth.operations.assisting import fence
from tests.projects import NOON, Folder

OUTPUTS = {
    "duckdb": {"path": "shop.duckdb"},
    "postgres": {"dbname": "shop"},
    "snowflake": {"database": "shop"},
    "bigquery": {"project": "shop"},
    "databricks": {"catalog": "shop"},
}
HISTORY = "s_tablehealth.tablehealth_history"


@pytest.fixture(scope="module")
def configs(tmp_path_factory):
    found = {}
    for name, output in OUTPUTS.items():
        folder = Folder(tmp_path_factory.mktemp(name), {"type": name, "schema": "s", **output})
        folder.configure(tables={"s.orders": [], "s.customers": [], HISTORY: []})
        options = {"credentials": False, "profiles_dir": folder.path, "target": "dev"}
        found[name] = Project.load(folder.path, **options)._config
    return found


def refusal(config, **keys):
    """Why the check is refused, or nothing."""
    table = config.suite.tables[0]
    try:
        fence.require_inert(keys)
        entry = read_strictly(flow(keys).encode(), "the check")
        check = NamedCheck("it", kind_named(keys["type"]).model_validate(entry), table.at, {})
        fence.vet(NOON, config, table, check, CheckState("it"))
    except TablehealthError as error:
        return str(error)
    return ""


@pytest.mark.parametrize("dialect", OUTPUTS)
def test_every_kind_of_check_gets_through(configs, dialect):
    window = {"column": "at", "last": "3d"}
    checks = [
        {"type": "not_null", "columns": ["order", "unit price"], "window": window},
        {"type": "unique", "columns": ["a", "1st_code"], "where": "a > -1.5e3"},
        {"type": "primary_key", "columns": ["a", "b"]},
        {"type": "accepted_values", "column": "a", "values": ["it's", "a\\b", "--", "${x}"]},
        {"type": "range", "column": "a", "min": -1},
        {"type": "range", "column": "a", "min": "2024-01-01", "max": "2024-02-01 10:00"},
        {"type": "regex", "column": "a", "pattern": r"(?i)^\d{4}$"},
        {"type": "relationships", "column": "a", "to": "ref('customers')", "to_column": "id"},
        {"type": "expression", "expression": "case when (a) in (1) then abs(b) > 0 else true end"},
        {"type": "row_count"},
        {"type": "metric", "aggregate": "sum(a) / nullif(count(distinct b), 0)", "min": 0},
        {"type": "reconcile", "to": "s.customers", "group_by": "region"},
        {"type": "schema", "columns": ["a"]},
        {"type": "monitor", "metric": "volume", "time_column": "at", "segment_by": "region"},
        {"type": "freshness", "interval": "1d", "column": "at"},
    ]
    assert [refusal(configs[dialect], **keys) for keys in checks] == [""] * len(checks)


ORDINARY = {
    "select n from generate_series(1, 9) as g(n), (values (1)) v(x) fetch first 1 rows only": [
        "duckdb",
        "postgres",
    ],
    "select * from {{ this }} where a < 0 -- negative": OUTPUTS,
    "select * from shop.s.orders o left join {{ ref('customers') }} c using (id)": OUTPUTS,
    "with a as (select * from s.orders), B as (select * from a) select * from b;": OUTPUTS,
    "with a as (select 1 as n) select n from a union all select n from a": OUTPUTS,
    "select a, count(*) from {{ this }} group by 1 having count(*) > 1 order by 2 desc": OUTPUTS,
    "select sum(a) over (partition by b order by c rows between 1 preceding and current row),"
    " cast(a as decimal(10, 2)), extract(year from d), 'it' || 's' from {{ this }}"
    " where not exists (select 1 from s.customers) and b like 'x%' and d < current_date": OUTPUTS,
    "select * from (values (1), (2)) as v(n) where n::int > 0": ["duckdb", "postgres", "snowflake"],
    "select count(*) filter (where d > now() - interval '1 day'), max(j ->> 'a'), max(x) !~ '\\d'"
    " from {{ this }}": ["duckdb", "postgres"],
    "select j:a.b::string, dateadd(day, 1, d) from {{ this }} qualify rank() over () = 1": [
        "snowflake"
    ],
    "select 1 from `shop.s.orders`, unnest(items) where date_diff(a, b, day) > price": ["bigquery"],
}


@pytest.mark.parametrize(("query", "dialects"), ORDINARY.items(), ids=range(len(ORDINARY)))
def test_ordinary_queries_get_through(configs, query, dialects):
    told = {name: refusal(configs[name], type="sql", query=query) for name in dialects}
    assert told == dict.fromkeys(dialects, "")


OUT_OF_BOUNDS = [
    # Other tables
    "select * from s.salaries",
    "select * from other.orders",
    "select * from other.s.orders",
    "select * from orders",
    f"select * from {HISTORY}",
    "select * from information_schema.tables",
    "select * from {{ ref('salaries') }}",
    "select * from {{ this }}, s.salaries",
    "select 1 from {{ this }} order by (select max(pay) from s.salaries)",
    "select * from (table s.salaries) as t",
    "select * from (table salaries) as t",
    "select 1 where 1 in (table salaries)",
    "select * from (summarize salaries) as t",
    "select * from (describe salaries) as t",
    "select * from (show tables) as t",
    "select * from (from s.salaries) as t",
    "select * from (pivot s.salaries on name) as t",
    "select * from s.orders as other, other.salaries",
    # A CTE's name where the CTE can't be seen
    "with salaries as (select * from salaries) select * from salaries",
    "with recursive salaries as (select * from salaries) select * from salaries",
    "with a as (select * from salaries), salaries as (select 1) select * from a",
    "select * from (with salaries as (select 1) select * from salaries) as a, salaries",
    "with salaries as (select 1) select * from s.salaries",
    "with É as (select 1) select * from é",
    # Files, and functions that take a path or SQL
    "select * from 'notes.csv'",
    'select * from "notes.csv"',
    "select * from notes.csv",
    "select * from csv.`notes`",
    "select * from @stage/notes",
    "select * from read_csv('notes.csv')",
    "select * from {{ this }}, lateral read_text('notes.csv') as t",
    "select * from query('select 1')",
    "select * from query_table('salaries')",
    "select * from identifier('s.salaries')",
    "select * from table('s.salaries')",
    "select * from table(result_scan(last_query_id()))",
    "select * from external_query('c', 'select 1')",
    "select pg_read_file('notes.csv')",
    "select pg_read_file /* */ ('notes.csv')",
    "select \"pg_read_file\"('notes.csv')",
    "select query_to_xml('select 1', true, true, '')",
    "select ('notes.csv').pg_read_file",
    "select f.pg_read_file from unnest(array['notes.csv']) as f",
    "select f.pg_read_file from {{ this }}, lateral lower('notes.csv') as f",
    "select g.lo_get from generate_series(1, 2) as g",
    "select * from s.generate_series(1, 2)",
    "select 'notes.csv'.read_text()",
    "select s.lower('a')",
    "select getenv('HOME')",
    "select current_setting('data_directory')",
    "select secret('scope', 'key')",
    "select java_method('java.lang.System', 'getenv')",
    "select system$whitelist()",
    "select 's.salaries'::regclass",
    "select counter.nextval",
    "select $name",
    # Text that two tokenizers could read differently
    "select 1from salaries",
    "select 1 from\u200bsalaries",
    "select 'a\\', (select 1 from s.salaries), '",
    "select $a$ ' $a$",
    "select '${env:HOME}'",
    "select 1 |/* ' */ 2, (select 1 from s.salaries) -- '",
    # Jinja
    "select '{{ env_var(\"HOME\") }}'",
    "select {{ var('x', 1) }}",
    "select * from {{ ref('a' ~ env_var('HOME')) }}",
    "select * from {% if target.name == 'dev' %}s.orders{% else %}s.salaries{% endif %}",
    "select `a\\{{ this }}",
    "select " + "(" * 500 + "1" + ")" * 500,
]


@pytest.mark.parametrize("query", OUT_OF_BOUNDS, ids=lambda query: ascii(query)[:60])
def test_anything_else_is_refused_in_every_dialect(configs, query):
    assert [name for name in OUTPUTS if not refusal(configs[name], type="sql", query=query)] == []


@pytest.mark.parametrize("dialect", ["postgres", "snowflake"])
def test_a_quoted_name_is_another_name(configs, dialect):
    for query in (
        'with "Salaries" as (select 1) select * from salaries',
        'select * from s."Orders"',
    ):
        assert "not one of the project's" in refusal(configs[dialect], type="sql", query=query)


def test_names_that_the_warehouse_would_cut_are_refused(configs):
    query = f"select {'a' * 63}x.version from unnest(array[1]) as {'a' * 63}y"
    assert "too long" in refusal(configs["postgres"], type="sql", query=query)


PEEK = "(select max(pay) from s.salaries)"


@pytest.mark.parametrize(
    "keys",
    [
        {"type": "expression", "expression": f"a < {PEEK}"},
        {"type": "row_count", "where": f"a < {PEEK}"},
        {"type": "metric", "aggregate": f"count(*) + {PEEK}", "min": 0},
        {"type": "monitor", "aggregate": f"count(*) + {PEEK}"},
        {"type": "freshness", "interval": "1d", "column": "at", "where": f"a < {PEEK}"},
        {"type": "reconcile", "to": "s.salaries"},
        {"type": "reconcile", "to": "s.customers", "to_where": f"a < {PEEK}"},
        {"type": "relationships", "column": "a", "to": HISTORY, "to_column": "id"},
    ],
    ids=lambda keys: "-".join([keys["type"], *keys]),
)
def test_every_key_that_reaches_a_table_is_held(configs, keys):
    for config in configs.values():
        assert "not one of the project's tables" in refusal(config, **keys)


@pytest.mark.parametrize(
    "keys",
    [
        {"column": "{{ env_var('HOME') }}"},
        {"values": ["a", "{{ env_var('HOME') }}"]},
        {"window": {"column": "{{ env_var('HOME') }}"}},
        {"name": ["{{ env_var('HOME') }}"]},
        {"to": "{{ ref('orders') }}"},
        {"where": "{{ ref('orders') }}{{ env_var('HOME') }}"},
    ],
    ids=str,
)
def test_jinja_is_refused_before_it_is_rendered(keys):
    with pytest.raises(ConfigError, match="holds Jinja"):
        fence.require_inert(keys)
