"""A shortcut counts what the plain plan counts, whatever the statistics say."""

import math
import random
from dataclasses import replace
from datetime import timedelta

import pytest

from tablehealth.warehouse.catalog import Statistics
from tablehealth.warehouse.registry import adapter_class
from tablehealth.warehouse.session import Session
from tests.manifests import Artifacts
from tests.projects import NOON
from tests.warehouses import on

WORDS = ["a", "A", "ab", "ab\n", "\nab", "a\nb", "", " ", "it's", "7", "2024", "é", "e\u0301", "É"]
VALUES = {
    ("dense", "integer"): range(-20, 20),
    ("sparse", "bigint"): [-(2**63), 2**63 - 1, 0, -1, *(n * 10**15 for n in range(1, 30))],
    ("tiny", "smallint"): [-(2**15), 2**15 - 1, 0, 1],
    ("ratio", "float8"): [0.0, -0.0, 1.5, math.nan, math.inf],
    ("price", "decimal(30, 2)"): ["1", "1.00", "-1", "9" * 27],
    ("word", "text"): WORDS,
    ("code", "varchar(9)"): [f"ab{n}" for n in range(500)],
    ("seen", "timestamptz"): [str(NOON - timedelta(hours=n * 5)) for n in range(9)],
}
COLUMNS = dict(list(VALUES))
PATTERNS = [
    *("^ab[0-9]+$", "(?i)^AB", "b$|^7", "^$", "^[^x]*$", "a.b", "(?s)a.b", r"a\sb", r"^\S*$"),
    *(r"\Aa", r"b\z", r"\bab", r"^[^\W]*$", r"^[\D]+$", "é", "(?i)é", "a*", r"a\x0ab", "^.{0,5}$"),
]
FILTERS = [
    *({}, {}, {"where": "dense > 0"}, {"where": "dense is null or word = 'a'"}, {"where": "false"}),
    {"window": {"column": "seen", "last": "1d"}},
]
LARGE = 1_000
UNIQUE = {"type": "unique", "column": "x"}
DIGITS = {"type": "regex", "column": "x", "pattern": "^[0-9]+$"}


class Plans:
    """Runs the configured checks with shortcuts or without."""

    def __init__(self, warehouse, project, monkeypatch):
        self.project, self.monkeypatch, self.sent = project, monkeypatch, []
        self.adapter = adapter_class(warehouse.output["type"])
        self.look_up, self.describe = self.adapter.look_up, self.adapter.relation
        query = Session.query

        def noting(session, sql, *rest):
            self.sent += [sql] * ("th_0" in sql)
            return query(session, sql, *rest)

        monkeypatch.setattr(Session, "query", noting)

    def plain(self):
        return self._run(None, lambda table: table)

    def quick(self, believe=lambda table: table):
        """Only `t` counts as large. `believe` changes what the catalog has just said of it."""
        return self._run(LARGE, believe)

    @property
    def took_only_shortcuts(self):
        return bool(self.sent) and all("max(th_" in sql for sql in self.sent)

    def _run(self, large_from, believe):
        describe = self.describe

        def relation(adapter, path, columns, rows=0):
            return describe(adapter, path, columns, LARGE if path[2] == "t" else rows)

        def look_up(adapter, link, names):
            found = self.look_up(adapter, link, names).items()
            return {path: believe(table) if path[2] == "t" else table for path, table in found}

        limits = replace(self.adapter.limits, keys_apart_from_rows=large_from)
        for name, value in {"relation": relation, "look_up": look_up, "limits": limits}.items():
            self.monkeypatch.setattr(self.adapter, name, value)
        self.sent.clear()
        results = self.project.run(after=timedelta(0), record=False).results
        assert not [result.message for result in results if result.status == "error"]
        return [(r.check, r.status, r.failing_rows, r.observed) for r in results]


@pytest.fixture
def plans(warehouse, project, monkeypatch):
    return Plans(warehouse, project, monkeypatch)


def claiming(distinct, low=None, high=None):
    def believe(table):
        statistics = dict.fromkeys(table.statistics, Statistics(distinct, low, high))
        return replace(table, statistics=statistics)

    return believe


def random_check(rng):
    key = rng.sample(list(COLUMNS), rng.choice([1, 1, 1, 2, 3]))
    ours, theirs = rng.choices(["dense", "sparse", "tiny"], k=2)
    parent = {"to": "parents", "to_column": theirs, "to_where": rng.choice([None, "dense < 5"])}
    text = {"column": rng.choice(["word", "code", "dense"]), "pattern": rng.choice(PATTERNS)}
    kinds = [
        {"type": rng.choice(["unique", "primary_key"]), "columns": key},
        {"type": "relationships", "column": ours, **parent},
        {"type": "regex", "match": rng.choice(["search", "full"]), **text},
    ]
    return rng.choice(kinds) | rng.choice(FILTERS)


@pytest.mark.parametrize("size", [0, 1, 4, 60])
def test_random_checks_count_alike_under_any_statistics(warehouse, project, plans, size):
    rng = random.Random(size)
    for name in ("t", "parents"):
        rows = [tuple(rng.choice([None, *each]) for each in VALUES.values()) for _ in range(size)]
        warehouse.table(name, COLUMNS, rows)
    project.configure(*(random_check(rng) for _ in range(40)))
    expected = plans.plain()
    assert plans.quick() == expected
    for lie in [claiming(1, 0, 3), claiming(10**9, -99, 99), claiming(10**9)]:
        assert plans.quick(lie) == expected
        assert any("max(th_" in sql for sql in plans.sent)


def test_each_pattern_counts_alike_on_each_text(warehouse, project, plans):
    texts = [*WORDS, "a" * 3000, "ab1\nab2", None]
    project.configure(
        *(DIGITS | {"pattern": p, "match": m} for p in PATTERNS for m in ("search", "full"))
    )
    # Two rows at a time, so that one that fails doesn't send the rest to be matched one by one.
    for pair in (0, 2), (3, 4), (5, 5), (6, 16), (11, 13), (14, 15):
        warehouse.table("t", {"x": "text"}, [texts[n] for n in pair])
        assert plans.quick(claiming(1)) == plans.plain()


@on("postgres")
def test_a_match_never_runs_on_into_the_next_row(warehouse, project, plans):
    warehouse.table("t", {"x": "text"}, ["a", "b"])
    between = [r"\s", r"\n", r"\x0a", r"\D", r"[\W]", "[^x]", r"[^\S]", r"[\t-z]", "[[:space:]]"]
    project.configure(*(DIGITS | {"pattern": f"(?s)^a(?:{each})b"} for each in [*between, "."]))
    assert [failing for _, _, failing, _ in plans.quick()] == [2] * 10


@on("postgres")
@pytest.mark.parametrize(("every", "gives_up"), [(19_999, False), (50, True)])
def test_every_page_is_matched(warehouse, project, plans, every, gives_up):
    warehouse.sql(f"""
        create table {warehouse.schema}.t with (fillfactor = 10) as
        select case when mod(n, {every}) = 0 then 'bad' else n::text end as x
        from generate_series(1, 30000) as n
    """)
    project.configure(DIGITS)
    assert plans.quick()[0][2] == 30_000 // every
    assert plans.took_only_shortcuts != gives_up


@on("duckdb")
@pytest.mark.parametrize(
    ("key", "way"), [("n", "bitstring_agg"), ("n * n * n", "lag"), ("md5(n::text)", "lag")]
)
def test_the_statistics_choose_the_way(warehouse, project, plans, key, way):
    warehouse.sql(f"""
        create table shop_data.t as select {key} as x, (n % 5)::text as few
        from (from range(900) union all select 7) as r(n)
    """)
    project.configure(UNIQUE, DIGITS | {"column": "few"})
    assert [failing for _, _, failing, _ in plans.quick()] == [1, 0]
    assert plans.took_only_shortcuts
    assert way in "".join(plans.sent)


@on("duckdb")
@pytest.mark.parametrize("collation", ["nocase", "noaccent", "nfc", "de"])
@pytest.mark.parametrize("made", ["declared", "selected", "by default"])
def test_duckdbs_collations(warehouse, project, plans, collation, made):
    warehouse.table("u", {"x": "text"}, ["é", "e\u0301", *["a", "A", "á"] * (collation[1] == "o")])
    making = {
        "declared": f"(x text collate {collation}); insert into shop_data.t from shop_data.u",
        "selected": f"as select x collate {collation} as x from shop_data.u",
    }
    warehouse.sql(f"create table shop_data.t {making.get(made, 'as from shop_data.u')}")
    if made == "by default":
        project.targets(dev=warehouse.output | {"settings": {"default_collation": collation}})
    values = {"type": "accepted_values", "column": "x", "values": ["a", "é"]}
    listed = {"type": "expression", "expression": "x in ('a', 'é')"}
    project.configure(values, listed, UNIQUE, DIGITS | {"pattern": "^[aé]$"})
    expected = plans.plain()
    assert plans.quick(claiming(1)) == plans.quick(claiming(10**9)) == expected
    assert expected[0][2] == expected[1][2]


@on("postgres")
@pytest.mark.parametrize("type_", ["citext", "text collate any_case", "character(3)"])
def test_postgresqls_looser_texts(warehouse, project, plans, type_):
    warehouse.sql(f"""
        create extension if not exists citext;
        create collation if not exists any_case
            (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        create table {warehouse.schema}.t (x {type_});
        insert into {warehouse.schema}.t values ('a'), ('A'), ('a ')
    """)
    project.configure(UNIQUE, *[DIGITS | {"pattern": "^a$"}] * ("collate" not in type_))
    assert plans.quick(claiming(1)) == (expected := plans.plain())
    assert expected[0][2] == 1


@pytest.mark.parametrize(
    "change",
    [
        "insert into {t} values (-5, 'x'), (-5, 'x'), (9999, '1')",
        "alter table {t} rename to u; create view {t} as select n - n as n, 'x' || x as x from {u}",
        "alter table {t} alter n type float8 using n / 2.0",
    ],
    ids=["new rows", "now a view", "another type"],
)
def test_the_table_may_change_after_the_look_up(warehouse, project, plans, change):
    warehouse.table("t", {"n": "integer", "x": "text"}, [(1, "1"), (2, "2")])
    project.configure(UNIQUE, UNIQUE | {"column": "n"}, DIGITS)
    before = []
    plans.quick(lambda table: before.append(table) or table)
    warehouse.sql(change.format(t=f"{warehouse.schema}.t", u=f"{warehouse.schema}.u"))
    assert plans.quick(lambda _: before[0]) == plans.plain()


@on("postgres")
def test_a_table_that_has_become_partitioned_is_read_whole(warehouse, project, plans):
    warehouse.sql(f"""
        create table {warehouse.schema}.t (x text) partition by list (x);
        create table {warehouse.schema}.part partition of {warehouse.schema}.t default;
        insert into {warehouse.schema}.t select generate_series(-1, 20000)
    """)
    project.configure(DIGITS)
    assert plans.quick()[0][2] == 1
    assert not plans.took_only_shortcuts
    assert plans.quick(lambda table: replace(table, paged=True))[0][2] == 1
    assert plans.took_only_shortcuts


@on("postgres")
def test_a_grant_on_the_column_alone_is_enough(warehouse, project, plans):
    warehouse.table("t", {"x": "text"}, ["1", "x"])
    login, schema = warehouse.user(), warehouse.schema
    warehouse.sql(f"grant usage on schema {schema} to {login['user']}")
    warehouse.sql(f"grant select (x) on {schema}.t to {login['user']}")
    project.targets(dev=warehouse.output | login)
    project.configure(DIGITS)
    assert plans.quick()[0][2] == 1


@pytest.mark.parametrize(("rows", "repeated"), [([1, 2, None, None], 0), ([1, 1, 1, 2, 2, 3], 2)])
@pytest.mark.parametrize("type_", ["integer", "text"])
def test_dbts_unique_test_counts_keys(warehouse, project, plans, type_, rows, repeated):
    warehouse.table("t", {"x": type_}, rows)
    dbt = Artifacts(project)
    dbt.test("unique", dbt.model("t"), column_name="x")
    dbt.write()
    assert plans.quick()[0][2] == repeated
    assert plans.took_only_shortcuts == (not repeated)


@on("postgres")
@pytest.mark.parametrize(
    ("keys", "setting"),
    [
        ({"where": "x <> ''"}, "disable"),
        ({"pattern": "[0-9].{8}"}, "disable"),
        ({"pattern": "^(a|b)|[0-9].{8}"}, "disable"),
        ({}, "enable"),
    ],
)
def test_pages_are_not_matched_where_that_can_be_slow(warehouse, project, plans, keys, setting):
    warehouse.table("t", {"x": "text"}, ["1"])
    warehouse.sql(f"alter table {warehouse.schema}.t {setting} row level security")
    project.configure(DIGITS | keys)
    plans.quick()
    assert not plans.took_only_shortcuts


@on("duckdb")
def test_the_sql_holds_no_key(warehouse, project, plans):
    warehouse.table("t", {"x": "integer"}, [411_111_111, 411_111_222])
    project.configure(UNIQUE)
    plans.quick()
    assert "bitstring_agg" in plans.sent[0]
    assert "411111" not in plans.sent[0]
