"""Our own parsers read any text rightly, or refuse it in the way that their callers expect."""

from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction
from io import StringIO

import duckdb
import psycopg
import pytest
from dotenv import dotenv_values
from hypothesis import assume, example, given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from tablehealth.checks import fields
from tablehealth.checks.guard import one_expression, one_query
from tablehealth.checks.patterns import portable
from tablehealth.checks.scalars import Plain, native, shown, to_number
from tablehealth.config.env_file import with_env_file
from tablehealth.dbt.arguments import Arguments
from tablehealth.dbt.selectors import Criterion
from tablehealth.errors import CheckError, ConfigError
from tablehealth.warehouse.names import Name, TableName, split_name
from tablehealth.warehouse.registry import adapter_class
from tests.inputs.fuzzing import fuzzed, soup
from tests.warehouses import on

SECONDS = {"s": 1, "m": 60, " min": 60, "h": 3_600, " hours": 3_600, "d": 86_400, "w": 604_800}
FIELDS = ["DurationField", "Grace", "RowTolerance", "AnyTolerance", "BoundField", "Number"]
FIELDS += ["Schedule", "Zone", "TableText", "Email", "WebAddress"]
READERS = [TypeAdapter(getattr(fields, name)) for name in FIELDS]
ODD_VALUES = soup(
    *("0", "1", "9" * 30, ".", "-", "+", "e", "e999", "_", "%", " ", "\n", "\u0663", "\xb2", "nan"),
    *("d", "ms", "2024-02-29", "0001-01-01", "T", "24:00", "23:59", ":", "Z", "+14:00", "/", ".."),
    *("* ", "*/0 ", "1-", "L ", "#", "5L", "Europe", "ref(", "source(", "'a'", ",", ")", '"', "`"),
    *("http://", "[", "]", "@", "\0", "* * * * ", "v=", "**"),
)


@pytest.fixture(scope="module")
def engine():
    with duckdb.connect(config={"threads": 1, "enable_external_access": False}) as connection:
        yield connection


@fuzzed
@given(ODD_VALUES)
def test_a_value_that_is_read_prints_as_text_that_reads_the_same(text):
    for reader in READERS:
        with suppress(ValidationError):
            value = reader.validate_python(Plain(text))
            assert (
                reader.validate_python(
                    Plain(
                        str(value).replace(",", "")
                        if isinstance(value, fields.Tolerance)
                        else str(value)
                    )
                )
                == value
            )
    assert isinstance(native(Plain(text)), str | int | float)


@fuzzed
@given(
    st.lists(st.tuples(st.integers(1, 999), st.sampled_from(list(SECONDS))), min_size=1, max_size=4)
)
def test_a_duration_is_the_sum_of_its_parts(parts):
    read = fields.read_duration(" ".join(f"{count}{unit}" for count, unit in parts))
    assert read.span == timedelta(seconds=sum(count * SECONDS[unit] for count, unit in parts))


@fuzzed
@given(st.decimals(0, 99, places=4), st.integers(0, 10**18))
def test_a_percentage_allows_exactly_its_share(percent, rows):
    tolerance = READERS[FIELDS.index("RowTolerance")].validate_python(f"{percent}%")
    most = int(Fraction(percent) * rows / 100)
    assert (tolerance.allows(most, rows), tolerance.allows(most + 1, rows)) == (True, False)


@fuzzed
@given(st.decimals(allow_nan=False, allow_infinity=False) | st.integers().map(Decimal))
def test_a_number_is_shown_without_losing_a_digit(number):
    assert to_number(shown(number).replace(",", "")) == number


@fuzzed
@given(st.lists(soup("a", "B", ".", '"', "`", " ").filter(bool), min_size=3, max_size=3))
def test_any_name_can_be_written_in_quotes(texts):
    name = TableName(*(Name(text, quoted=True) for text in texts))
    assert split_name(name.written) == list(name)


@fuzzed
@given(soup("a", "B", ".", '"', "`", " ", '""'))
@example("a. .b")
def test_a_name_that_is_read_has_no_empty_part(text):
    try:
        parts = split_name(text)
    except ValueError:
        return
    assert 1 <= len(parts) <= 3
    assert all(part.text for part in parts)


@fuzzed
@given(soup("@", "+", "2", "tag", "state", ":", "a", "/", ".sql", "*", "schedule:", "\xb2", "\n"))
def test_a_selector_keeps_its_value(term):
    with suppress(ConfigError):
        criterion = Criterion.parse(term)
        assert criterion.value in term
        assert criterion.walks <= ("+" in term or "@" in term)


WORDS = ["build", "run", "-s", "-sa", "-m", "--select", "--select=a", "--exclude", "a", "b c", ""]
WORDS += ["--state", "--state=x", "--selector", "--full-refresh", "--threads=2", "--", "-", "="]


@fuzzed
@given(st.lists(st.sampled_from(WORDS), max_size=7))
def test_choosing_other_nodes_changes_nothing_else_in_a_dbt_command(words):
    before = Arguments(words)
    assume(words[-1:] != ["--state"])  # dbt refuses that itself.
    after = Arguments(before.choosing(["x"], ["y"]))
    assert (after.terms("--select"), after.terms("--exclude")) == (["x"], ["y"])
    assert (after.command, after.value("--state")) == (before.command, before.value("--state"))
    assert after.has("--full-refresh") == before.has("--full-refresh")


@fuzzed
@given(soup("A", "B", "=", "\n", "'", '"', " ", "#", "${A}", "export ", "\\", "x", most=12))
def test_env_is_read_as_dotenv_reads_it(text):
    with suppress(ConfigError):
        ours = with_env_file({}, text, ".env")
        theirs = dotenv_values(stream=StringIO(text, newline=None))
        assert {
            name: value for name, value in theirs.items() if value is not None
        }.items() <= ours.items()


SQL = soup(
    *(
        "select ",
        "1",
        "2",
        " + ",
        "-",
        "--",
        "/*",
        "*/",
        "\n",
        "\r",
        "'",
        "''",
        '"',
        "$$",
        "$a$",
        "e'",
    ),
    *("\\", ";", "(", ")", ",", " as ", "x", "; drop table t", " begin ", "1e", ".", "::text", " "),
    most=10,
)


def answer(engine, sql):
    try:
        return engine.execute(sql).fetchall()
    except duckdb.Error:
        return None


@fuzzed
@given(SQL, st.sampled_from(["select ", "select 1 ", "select 'a"]))
def test_guarded_sql_is_one_query_with_the_same_answer(engine, text, start):
    for guard, sql, frame in (
        (one_query, start + text, "from ({}\n)"),
        (one_expression, text, "select ({}\n)"),
    ):
        with suppress(CheckError):
            guarded = frame.format(guard(sql, "duckdb"))
            with suppress(duckdb.Error):
                assert [each.type.name for each in engine.extract_statements(guarded)] == ["SELECT"]
            if ";" not in sql and (expected := answer(engine, frame.format(sql))) is not None:
                assert answer(engine, guarded) == expected


PATTERNS = st.lists(
    st.sampled_from(
        [
            *"ab1-.*+?|()[]^$ {},&\n\xe9",
            *(r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"\b", r"\B", r"\.", r"\\", r"\-", r"\]"),
            *(
                r"\x41",
                r"\Q",
                r"\E",
                r"\z",
                r"\A",
                r"\n",
                "(?i)",
                "(?s)",
                "(?:",
                "[^",
                "[a-",
                "{2}",
            ),
            *("{1,}", "[[:alpha:]", "(?P<n>", "[ab]", "(a|b)"),
        ]
    ),
    min_size=1,
    max_size=6,
).map("".join)
TEXTS = ["", *"aAb1-. \n\\]^&\xe9{", "ab", "aa", "a\n", "\na", "a b", "a1", "a{2}", "a-b", "b,"]


@on("postgres")
@fuzzed
@given(pattern=PATTERNS, full=st.booleans())
def test_a_pattern_means_on_each_engine_what_it_means_to_re2(
    engine, warehouse, postgres, pattern, full
):
    def matches(connection, condition, pattern):
        texts = ", ".join(f"({n}, $t${text}$t$)" for n, text in enumerate(TEXTS))
        rows = f"from (values {texts}) v(n, t) order by n"
        asked = condition.format(f"$p${pattern}$p$")
        return connection.execute(f"select {asked} {rows}").fetchall()

    def ours(name):
        return portable(pattern, full=full, spellings=adapter_class(name).regex_escapes)

    try:
        for_duckdb, for_postgres = ours("duckdb"), ours("postgres")
        assume("{," not in pattern)  # Text to RE2, and a quantifier to people.
        meant = matches(engine, f"regexp_{'full_match' if full else 'matches'}(t, {{}})", pattern)
    except ValueError, duckdb.Error:
        return
    assert matches(engine, "regexp_matches(t, {})", for_duckdb) == meant
    with suppress(psycopg.errors.InvalidRegularExpression):  # An error is no wrong verdict.
        assert matches(postgres, "t ~ {}", for_postgres) == meant


@pytest.fixture
def postgres(warehouse):
    with warehouse.connect() as connection:
        yield connection
