"""Mistakes in tablehealth.yml get a file, a line and a cause. Ordinary files just work."""

import codecs

import pytest

from tablehealth import ConfigError, Project

HEAD = "profile: shop\ntables:\n  - table: main.orders\n    checks:\n"


def errors(offline, text=None, command="run"):
    if text is not None:
        offline.write("tablehealth.yml", text)
    done = offline.cli(command)
    assert (done.exit_code, done.stdout) == (2, "")
    return done.stderr


def names(offline, **options):
    statements = offline.load(**options).compile().statements
    return [check for statement in statements for check in statement.checks]


@pytest.mark.parametrize(
    ("check", "words"),
    [
        ("{type: not_nul, column: a}", "unknown type `not_nul`\n  Did you mean `not_null`?"),
        ("{typ: not_null, column: a}", "Did you mean `type` for `typ`?"),
        ("{type: not_null, colum: a}", "unknown key `colum`\n  Did you mean `column`?"),
        ("{type: not_null}", "needs `column` or `columns`"),
        ("{type: not_null, columns: []}", "`columns` is empty"),
        ("{type: not_null, column: a, columns: [b]}", "not both"),
        ("{type: not_null, column: a, column: b}", "`column` is given twice"),
        ("{type: unique, columns: [a, a]}", "`a` is listed twice"),
        ("{type: not_null, column: a, severity: warning}", "Did you mean `warn`?"),
        ("{type: not_null, column: a, schedule: dayly}", "Did you mean `daily`?"),
        ("{type: not_null, column: a, tolerate: 0.1}", "add a `%`"),
        ("{type: not_null, column: a, tolerate: 100%}", "could never fail"),
        ("{type: not_null, column: a, tolerate: -1}", "not a tolerance"),
        ("{type: not_null, column: a, where: }", "`where` has no value"),
        ("{type: not_null, column: a, where: ' '}", "`where`: it is empty"),
        ("{type: not_null, column: a, window: {column: b, lst: 1d}}", "Did you mean `last`?"),
        ("{type: not_null, column: a, window: {column: b, last: 3}}", "not a length of time"),
        ("{type: not_null, column: a, window: {column: b, last: 0d}}", "more than zero"),
        ("{type: not_null, column: a, samples: 101}", "less than or equal to 100"),
        ("{type: freshness, interval: 1m}", "too short for a freshness check"),
        ("{type: freshness, interval: 91d}", "too long for a freshness check"),
        ("{type: freshness, interval: 1d, days: [mon, tus]}", "Did you mean `tue`?"),
        ("{type: freshness, interval: 1d, timezone: Tokio}", "is not a time zone"),
        ("{type: freshness, interval: 1d, where: a}", "needs a `column`"),
        ("{type: schedule_status}", "is for an entry of `schedules`"),
        ("{type: job_status, schedule: daily}", "evaluated when its work runs"),
        ("{type: job_status, gate: true}", "unknown key `gate`"),
        ("{type: row_count, schedule: '0 0 31 2 *'}", "is not a schedule"),
        ("{type: relationships, column: a, to: ref(b), to_column: a}", "with the quotes"),
        ("{type: range, column: a}", "needs `min`, `max` or both"),
        ("{type: range, column: a, min: 5, max: 1}", "nothing could pass"),
        ("{type: range, column: a, min: 2024-02-01, max: 2024-01-01}", "nothing could pass"),
        ("{type: range, column: a, min: 1, max: 2024-01-01}", "different kinds"),
        ("{type: range, column: a, min: 0, max: }", "`max` has no value"),
        ("{type: range, column: a, min: 0, maxx: 5}", "Did you mean `max`?"),
        ("{type: range, column: a, max: 1,000}", "a comma ends a value"),
        ("{type: range, column: a, max: 01/02/2024}", "not a number, a date or a time"),
        ("{type: range, column: a, max: 2024-02-30}", "not a number, a date or a time"),
        ("{type: range, column: a, max: .nan}", "not a number, a date or a time"),
        ("{type: range, columns: [a, b], min: 0}", "takes one `column`"),
        ("{type: row_count, max: 0}", "Add `min: 0`"),
        ("{type: row_count, min: 0}", "could never fail"),
        ("{type: row_count, min: many}", "`min` must be a whole number"),
        ("{type: row_count, tolerate: 1}", "unknown key `tolerate`"),
        ("{type: accepted_values, column: a, values: a}", "`values` must be a list"),
        ("{type: accepted_values, column: a, values: [null]}", "lists nothing"),
        ("{type: regex, column: a, pattern: '(a'}", "not a valid pattern"),
        ("{type: regex, column: a, pattern: 'a(?=b)'}", "Look-around is not supported"),
        (r"{type: regex, column: a, pattern: '(a)\1'}", "back-references"),
        ("{type: regex, column: a, pattern: '[[:^alpha:]]'}", "not a known class"),
        ("{type: regex, column: a, pattern: 'a*+'}", "can't follow"),
        ("{type: regex, column: a, pattern: [a-z]}", "in quotes"),
        (r'{type: regex, column: a, pattern: "\bx"}', "Use single quotes"),
        (r'{type: regex, column: a, pattern: "\d"}', "Use single quotes"),
        ("{type: relationships, column: [a, b], to: p, to_column: a}", "as many columns"),
        ("{type: relationships, column: a, to: p}", "`to_column` is missing"),
        ("{type: relationships, column: a, to: a..b, to_column: a}", "not a table's name"),
        ("{type: reconcile, to: p, to_target: dve}", "no target `dve`\n  Did you mean `dev`?"),
        ("{type: schema, columns: {a: decimal(10,2)}}", "Put it in quotes"),
        ("""{type: row_count, min: "{{ var('least') }}"}""", "`least` is not set"),
        ("""{type: row_count, where: "a = {{ env_var('TH_ABSENT') }}"}""", "`TH_ABSENT` is not"),
        ("""{type: row_count, where: "{{ env_var('DBT_ENV_SECRET_A', 1) }}"}""", "is a secret"),
        ("{type: sql, query: 'select * from {{ thiss }}'}", "Did you mean `this`?"),
        ("{type: sql, query: 'select * from {{ this '}", "Jinja is not valid"),
        ("{type: row_count, min: {{ var('least') }}}", "Put Jinja in quotes"),
        ("{type: row_count, where: !important}", "not valid YAML|tags are not supported"),
        (r'{type: row_count, name: "a\0b"}', "NUL"),
        ("not_null", "must be keys with values"),
    ],
)
def test_a_mistake_in_a_check(offline, check, words):
    told = errors(offline, f"{HEAD}      - {check}\n")
    assert told.startswith("tablehealth.yml:5: ")
    assert any(each in told for each in words.split("|")), told


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (HEAD.replace("checks", "check") + "      - {type: row_count}", 4, "mean `checks`?"),
        (HEAD + "      - {type: row_count}\n    checks: []", 6, "also on line 4"),
        (HEAD + "      - {type: row_count, name: a}\n" * 2, 6, "the name `a`"),
        (HEAD + "      - {type: row_count, id: a}\n" * 2, 6, "the id `a`"),
        (HEAD + "      type: row_count", 4, "`checks` must be a list"),
        (
            HEAD + "      - type: range\n        column: a\n        min: 2\n        max: 1",
            8,
            "above",
        ),
        (HEAD + "      - type: row_count\n\tmin: 1", 6, "not tabs"),
        (HEAD + "      - {type: row_count\n      - {type: row_count}", 5, "not valid YAML"),
        (HEAD + "      - type: row_count\n        reason: a: b", 6, "in quotes"),
        (HEAD + "  - table: Main.ORDERS", 5, "differs only in case"),
        (HEAD.replace(": shop", ":\xa0shop"), 2, "no-break spaces"),
        (HEAD + "---\ntables: []", 6, "more than one YAML document"),
        (HEAD + "timezone: Europe/Berln", 5, "Did you mean `Europe/Berlin`?"),
        (HEAD + "concurrency: 0", 5, "`concurrency` should be greater"),
        (HEAD + "history: {shema: a}", 5, "Did you mean `schema`?"),
        (HEAD + "history: {target: audit}", 5, "no target `audit`"),
        (HEAD.replace("shop", "shp"), 1, "Did you mean `shop`?"),
        ("tables: []", 1, "Add `profile:` with one of: shop"),
        ("- table: a", 1, "expected keys with values"),
        (HEAD.encode() + "      - {type: row_count, reason: Größe}".encode("cp1252"), 5, "UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_mistake_in_the_file(offline, text, line, words):
    told = errors(offline, text)
    assert told.startswith(f"tablehealth.yml:{line}: ")
    assert words in told


def test_every_mistake_is_reported_at_once_and_only_once(offline):
    offline.targets(dev={"type": "duckdb", "path": "{{ env_var('TH_ABSENT') }}"})
    offline.write("checks/b.yml", "tables: [")
    offline.write("checks/sales/a.yaml", "profile: shop\ntables:\n  - tabel: a")
    checks = [
        "{type: uniq, column: a}",
        "{type: range, colum: a, min: 1}",
        """{type: range, column: a, min: "{{ var('absent') }}"}""",
        """{type: reconcile, to: "{{ target.schema }}.a"}""",
    ]
    offline.write("tablehealth.yml", HEAD + "".join(f"      - {check}\n" for check in checks))
    assert [(e["file"], e["line"]) for e in offline.json("validate")["errors"]] == [
        ("checks/b.yml", 2),
        ("checks/sales/a.yaml", 1),
        ("checks/sales/a.yaml", 3),
        ("profiles.yml", 6),
        *(("tablehealth.yml", line) for line in (5, 6, 7)),
    ]


def test_a_mistake_in_a_macro_names_its_own_file(offline):
    offline.write(
        "macros/a.sql", "{# a note #}\n{% macro mine() %}\n{{ fails_when('a' }}\n{% endmacro %}"
    )
    assert errors(offline, HEAD + "      - {type: mine}").startswith("macros/a.sql:3: ")
    offline.write("checks/b.sql", "{% macro mine() %}{% endmacro %}")
    assert "also in macros/a.sql:2" in errors(offline)


@pytest.mark.parametrize("text", ["profile: shop", HEAD, HEAD + "      # - {type: row_count}"])
def test_no_checks_is_never_all_passing(offline, text):
    assert "there are no checks" in errors(offline, text)
    assert "no checks yet" in offline.cli("validate").stdout


CLEAN = HEAD + "      - type: accepted_values\n        column: größe\n        values: [S, M]\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        f"---\n# a note\n{CLEAN.replace(chr(10), '  ' + chr(10) * 2)}---\n".encode(),
        CLEAN.rstrip().encode(),
        CLEAN.replace("column:", "reason:\n        where: null\n        column:").encode(),
    ],
    ids=["CRLF", "BOM", "UTF-16", "markers and blank lines", "no last newline", "empty keys"],
)
def test_a_file_as_people_save_it(offline, saved):
    offline.write("tablehealth.yml", CLEAN)
    clean = offline.load().compile()
    offline.write("tablehealth.yml", saved)
    assert offline.load().compile() == clean


def test_anchors_merges_and_split_files(offline):
    offline.write(
        "tablehealth.yml",
        HEAD + "      - &a {type: range, column: a, min: 0}\n      - {<<: *a, column: b}",
    )
    offline.write("checks/more.yml", "tables: [{table: orders, checks: [{type: row_count}]}]")
    offline.write("checks/.#draft.yml", "not: [valid")
    assert names(offline) == ["range a", "range b", "row_count"]


def test_generated_names_get_a_number_where_they_collide(offline):
    low, high = ({"type": "range", "column": "a", key: 0} for key in ("min", "max"))
    offline.configure(
        low, high, high | {"name": "range a 2"}, {"type": "unique", "columns": [1, 2]}
    )
    assert names(offline) == ["range a", "range a 3", "range a 2", "unique 1, 2"]


def test_variables_come_from_the_caller_then_the_file_then_dbt(offline, monkeypatch):
    monkeypatch.setenv("TH_D", "4")
    dbt = {"a": 1, "b": 1, "c": 1, "shop_dbt": {"d": "{{ env_var('TH_D') }}"}}
    offline.write("dbt_project.yml", {"name": "shop_dbt", "profile": "shop", "vars": dbt})
    where = "{{ var('a') }}{{ var('b') }}{{ var('c') }}{{ var('d') }} > 0"
    tables = [{"table": "t", "checks": [{"type": "row_count", "where": where}]}]
    offline.write("tablehealth.yml", {"vars": {"b": 2, "c": 2}, "tables": tables})
    assert "(1234 > 0)" in offline.cli("compile", "--vars", "{c: 3}").stdout


def test_a_variable_may_be_a_list_but_not_blank(offline):
    check = {"type": "accepted_values", "column": "a", "values": "{{ var('known') }}"}
    offline.configure(check, vars={"known": ["x", "y"]})
    assert """"a" <> 'x' and "a" <> 'y'""" in offline.cli("compile").stdout
    offline.configure({"type": "row_count", "where": "a = '{{ var('c') }}'"}, vars={"c": None})
    assert "has no value" in errors(offline)


def test_nothing_that_looks_like_a_check_is_passed_over_in_silence(offline):
    offline.configure(tables={"a": [{"type": "row_count"}], "b": []})
    assert offline.load().summary().notices[0] == "tablehealth.yml:6: b has no checks."
    offline.write("checks/orphans.sql", "select 1")
    assert errors(offline).startswith("checks/orphans.sql:1: the file holds no macro")


def test_ref_is_not_guessed_in_a_dbt_project(offline):
    offline.write("dbt_project.yml", {"name": "shop", "profile": "shop"})
    offline.configure({"type": "sql", "query": "select 1 from {{ ref('orders') }}"})
    assert "no manifest" in errors(offline)


def test_the_project_is_found_from_a_folder_inside_it(offline, monkeypatch):
    offline.configure({"type": "row_count"})
    with pytest.raises(ConfigError, match="tablehealth init"):
        Project.load()
    offline.write("models/a.sql", "")
    monkeypatch.chdir(offline.path / "models")
    assert Project.load().summary().checks == 1
