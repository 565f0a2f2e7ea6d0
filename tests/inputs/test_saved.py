"""Each file as people and their editors save it: read rightly, or refused with its line."""

import os
import threading

import pytest

from tablehealth.config.yaml_file import read_strictly
from tests.test_config import HEAD, errors, names
from tests.warehouses import on

FILES = {
    "tablehealth.yml": """\
tables:
  - table: orders
    checks:
      - type: sql
        query: |
          select * from {{ this }} -- größe
          where city = '{{ env_var("TH_CITY") }}' and region = '{{ var("region") }}'
""",
    "checks/more.yml": "tables:\n  - table: größen\n    checks:\n      - type: named\n",
    "macros/named.sql": "{% macro named() %}\n{{ fails_when(\"a = 'é'\") }}\n{% endmacro %}\n",
    ".env": 'TH_CITY="São\nPaulo"\n# the schema\nexport TH_SCHEMA = süd\n',
    "dbt_project.yml": "name: shop\nprofile: shop\nvars:\n  region: Süd\n",
    "profiles.yml": """\
shop:
  target: dev
  outputs:
    dev:
      type: duckdb
      path: café.duckdb
      schema: "{{ env_var('TH_SCHEMA') }}"
""",
}
WAYS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines around": lambda text: f"\n\n{text}\n  \n".encode(),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", FILES)
def test_any_editor_gives_the_same_sql(offline, name, way):
    for each, text in FILES.items():
        offline.write(each, text.encode())
    clean = offline.load().compile()
    assert "city = 'São\nPaulo' and region = 'Süd'" in clean.statements[0].sql
    offline.write(name, WAYS[way](FILES[name]))
    if way == "PowerShell" and not name.endswith(".yml"):  # dbt can't read these either.
        assert errors(offline).startswith(f"{name}:1: the file is not UTF-8 text")
    else:
        assert offline.load().compile() == clean


@on("duckdb")
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "written",
    [
        ">\n  x > 0 -- first\n  and x > 5",
        ">- # a note\n  -- größer\n  x > 0 -- first\n\n  and x > 5 -- last",
        "x > 0 -- first\n  and x > 5",
        "'x > 0 and ''--'' <> '''' -- it''s first\n  and x > 5'",
        '"x > 0 -- \\"first\\"\n  and x > 5"',
        "&shared x > 0 -- first\n  and x > 5  # a note",
    ],
)
def test_a_comment_ends_with_its_line_where_yaml_joins_lines(warehouse, project, written, newline):
    warehouse.table("t", {"x": "integer"}, [1, 9])
    check = f"- type: expression\n  expression: {written.replace('\n', '\n  ')}\n  name: a"
    text = f"profile: shop\ntables:\n- table: t\n  checks:\n  {check.replace('\n', '\n  ')}"
    project.write("tablehealth.yml", text.replace("\n", newline).encode("utf-8-sig"))
    assert [result.failing_rows for result in project.run(record=False).results] == [1]


@pytest.mark.parametrize(
    ("written", "sql"),
    [
        (">-\n  a = 'Order #1 was\n  late' -- why\n  or b", "a = 'Order #1 was late' -- why\nor b"),
        ("a = 'see https://a.example or\n  ask'", "a = 'see https://a.example or ask'"),
        ("\"a = '-- b \\\n  c'\"", "a = '-- b c'"),
        (">-\n  a -- it's\n  or b -- isn't\n  or c", "a -- it's\nor b -- isn't\nor c"),
        (">-\n  a = 'it\\'s' -- b\n  or c = 'd'", "a = 'it\\'s' -- b\nor c = 'd'"),
        (">-\n  a = $$it's$$ -- b\n  or c = 'd'", "a = $$it's$$ -- b\nor c = 'd'"),
    ],
)
def test_folded_sql_keeps_its_texts_and_its_comments_also_through_an_alias(written, sql):
    read = read_strictly(f"where: &shared {written}\nquery: *shared".encode(), "file")
    assert read == {"where": sql, "query": sql}


def in_a_check(lines):
    return HEAD + "      - type: accepted_values\n        column: a\n" + lines


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (in_a_check("        values: [\u201cS\u201d, \u2018M\u2019]"), 7, "curly quotes"),
        (in_a_check("        values:\n        - S\n          - M"), 8, "Line up the dashes"),
        (in_a_check("        values: [S]\n        tags: finance, core"), 8, "as `[a, b]`"),
        (HEAD + "disabled_targets: dev,ci", 5, "as `[a, b]`"),
        (HEAD + "notifications:\n  targets: prod, dev", 6, "as `[a, b]`"),
        (HEAD + "<<<<<<< HEAD\ntimezone: UTC\n", 5, "a merge"),
        (f"```yaml\n{HEAD}```", 1, "Markdown"),
        (HEAD + "\ufefftimezone: UTC", 5, "byte order mark"),
        (HEAD + "timeout: 0.0000001ms", 5, "more than zero"),
    ],
)
def test_what_yaml_would_misread_is_refused(offline, text, line, words):
    told = errors(offline, text.encode())
    assert told.startswith(f"tablehealth.yml:{line}: ")
    assert words in told


def test_what_only_looks_like_those_is_read_as_typed(offline):
    items = ["values:", "- a - b", "- wrapped -", "  c", "- '\u201cd\u201d'", "tags: 'x, y'"]
    offline.write("tablehealth.yml", in_a_check("".join(f"        {each}\n" for each in items)))
    sql = offline.cli("compile").stdout
    assert all(f"'{value}'" in sql for value in ("a - b", "wrapped - c", "\u201cd\u201d"))


def test_a_name_and_a_reason_may_start_and_end_with_a_quotation(offline):
    prose = "\u201cPaid\u201d, and not \u201csettled\u201d"
    keys = ["values: [S]", f"name: {prose}", f"reason: {prose}"]
    offline.write("tablehealth.yml", in_a_check("".join(f"        {each}\n" for each in keys)))
    assert names(offline) == [prose]


@pytest.fixture
def city(offline):
    offline.configure({"type": "row_count", "where": "a = '{{ env_var('TH_CITY', 'none') }}'"})
    return lambda: offline.load().compile().statements[0].sql.split("'")[-2]


@pytest.mark.parametrize(
    "line",
    [
        b"set TH_CITY=Bonn",
        b'$env:TH_CITY="Bonn"',
        b"TH_CITY: Bonn",
        b"TH_CITY='Bonn",
        "TH_CITY=Bonn\r\n".encode("utf-16-le"),
    ],
)
def test_a_line_of_env_that_sets_nothing_does_not_fall_back_on_a_default(offline, city, line):
    offline.write(".env", b"A=1\r\n\r\n" + line)
    told = errors(offline)
    assert told.startswith(".env:3: ")
    assert "Bonn" not in told


@pytest.mark.parametrize(
    "line",
    [
        'alias build="dbt build"',
        'if [ "$CI" = true ]; then',
        "// see https://wiki.example/dbt",
        "; TH_CITY=Ulm",
        "# ---\n=======",
        "export A B # note: for dbt",
        "ConnectionStrings:Shop=x",
        'TH_TOKEN="$(vault read -field="token" dbt)"',
    ],
)
def test_what_env_holds_for_other_programs_is_passed_over(offline, city, line, monkeypatch):
    monkeypatch.setenv("TH_TOKEN", "from sourcing the file")
    offline.write(".env", f"{line}\nTH_CITY=Bonn\n")
    assert city() == "Bonn"


def test_the_shell_wins_inside_a_value_of_env(offline, city, monkeypatch):
    offline.write(".env", "set -a\nTH_LAND=dev\nTH_CITY=${TH_LAND}_${TH_ABSENT:-x}\n")
    assert city() == "dev_x"
    monkeypatch.setenv("TH_LAND", "prod")
    assert city() == "prod_x"


def test_env_may_be_a_pipe(offline, city):
    os.mkfifo(pipe := offline.path / ".env")
    threading.Thread(target=pipe.write_text, args=["TH_CITY=Bonn"], daemon=True).start()
    assert city() == "Bonn"


def test_a_variable_that_is_not_text_is_named(offline, city, monkeypatch):
    monkeypatch.setenv("TH_CITY", os.fsdecode("Köln".encode("cp1252")))
    assert "`TH_CITY` is not UTF-8 text" in errors(offline)


@pytest.mark.parametrize("name", ["checks/more.yml.txt", "checks/a.SQL.txt", "tablehealth.yml.txt"])
def test_a_file_that_notepad_named_is_not_passed_over(offline, name):
    offline.write("dbt_project.yml", {"name": "shop", "profile": "shop"})
    offline.write(name, "tables: []")
    assert errors(offline).startswith(f"{name}: a `.txt` file is not read")


def test_a_link_back_to_its_folder_repeats_no_check(offline):
    offline.write("tablehealth.yml", "profile: shop")
    offline.write("checks/a.yml", "tables: [{table: t, checks: [{type: row_count}]}]")
    for link in "bc":
        (offline.path / "checks" / link).symlink_to(".")
    assert names(offline) == ["row_count"]


def test_a_needed_key_of_the_profile_that_is_left_blank(offline):
    offline.write(
        "profiles.yml", FILES["profiles.yml"].replace("duckdb\n", "postgres\n      host:\n", 1)
    )
    assert "profiles.yml:6: `host` is missing" in errors(offline, HEAD)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("path: ~nobody-at-all/a.duckdb", "the target `dev` can't be used"),
        ("path:a.duckdb", "no space after its colon"),
    ],
)
def test_a_path_that_cannot_be_meant(offline, keys, words):
    offline.write(
        "profiles.yml", f"shop:\n  outputs:\n    dev: {{type: duckdb, {keys}}}\n  target: dev"
    )
    assert errors(offline, HEAD).startswith("profiles.yml:3: ")
    assert words in errors(offline)
