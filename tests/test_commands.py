"""Exit codes, selection, and what each command prints."""

import csv
import io
import json
import os
import pty
import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from tablehealth import Project
from tablehealth.cli.main import cli
from tests.warehouses import on

pytestmark = on("duckdb")

CHECKS = {
    "passing": {"type": "row_count"},
    "failing": {"type": "not_null", "column": "x", "reason": "Reports join on it."},
    "warning": {"type": "not_null", "column": "x", "severity": "warn"},
    "broken": {"type": "not_null", "column": "gone"},
}
HOSTILE = "<b>|`x` @all [a](b) \x1b[31m\n# ]]>"


@pytest.fixture(autouse=True)
def _rows(warehouse, project):
    warehouse.table("t", {"x": "integer", "note": "text"}, [(1, "a"), (None, "=1+1")])
    project.configure(*(check | {"name": name} for name, check in CHECKS.items()))


@pytest.mark.parametrize(
    ("checks", "codes"),
    [
        ("passing", (0, 0, 0)),
        ("passing warning", (0, 1, 0)),
        ("failing", (1, 1, 0)),
        ("broken passing", (3, 3, 3)),
        ("broken warning", (3, 1, 3)),
        ("broken failing", (1, 1, 3)),
    ],
)
def test_exit_codes(project, checks, codes):
    project.configure(*(CHECKS[name] for name in checks.split()))
    lines = ([], ["--fail-on", "warn"], ["--fail-on", "never"])
    assert tuple(project.cli("run", *line).exit_code for line in lines) == codes


def test_a_bug_is_not_taken_for_a_failing_check(project, monkeypatch):
    monkeypatch.delenv("TABLEHEALTH_TRACEBACK")
    monkeypatch.setattr(Project, "run", lambda *_, **__: {}["a cell"])
    done = project.cli("run")
    assert (done.exit_code, "a cell" in done.output) == (2, False)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", ["eu.orders", "eu.orders", "us.orders", "t"]),
        ("us.orders", ["us.orders"]),
        ("shop.US.orders t", ["us.orders", "t"]),
        ("--select tag:money", ["eu.orders", "us.orders"]),
        ("--select 'tag:money t'", ["eu.orders", "us.orders", "t"]),
        ("orders", "could be any of eu.orders, us.orders"),
        ("t us.ordrs", "Did you mean `us.orders`?"),
        ("--select tag:mony", "Did you mean `money`?"),
        ("--select ''", "no table matches"),
        ("--target ''", "has no target ``"),
        ("--target dve", "Did you mean `dev`?"),
    ],
)
def test_selection(project, words, expected):
    count = CHECKS["passing"]
    tables = [
        {"table": "eu.orders", "checks": [count | {"tags": ["money"]}, count]},
        {"table": "us.orders", "tags": ["money"], "checks": [count]},
        {"table": "t", "checks": [count]},
    ]
    project.write("tablehealth.yml", {"profile": "shop", "tables": tables})
    done = project.cli("compile", *shlex.split(words), "--format=json")
    if isinstance(expected, str):
        assert (done.exit_code, expected in done.stderr) == (2, True)
        assert project.cli("run", *shlex.split(words)).exit_code == 2
    else:
        statements = json.loads(done.stdout)["statements"]
        assert [each["table"] for each in statements for _ in each["checks"]] == expected


def test_the_report_puts_failures_first_and_its_command_shows_the_rows(project):
    report = project.cli("run").stdout
    heads = [line for line in report.splitlines() if line[:1].strip()]
    assert heads.pop(3).startswith("Note: Nobody was told. `check_failed` is off")
    assert heads[:4] == [
        "FAILING  t: failing",
        "WARNING  t: warning",
        "COULDN'T BE EVALUATED  t: broken",
        "2 failing (1 of severity warn), 1 couldn't be evaluated, 1 passing",
    ]
    facts = [line.split(None, 1) for line in report.splitlines()[1:6]]
    assert facts[:4] == [
        ["Reason", "Reports join on it."],
        ["Asserts", "x is never NULL"],
        ["Observed", "1 of 2 rows holds NULL"],
        ["Since", "this run"],
    ]
    assert "NULL  =1+1" in CliRunner().invoke(cli, shlex.split(facts[4][1])[1:]).stdout
    assert " UTC" in project.cli("run").stdout.splitlines()[4]


def test_json_has_the_documented_fields(project):
    run = project.json("run")
    fields = ("table", "check", "status", "failing_rows", "observed", "message", "dbt_unique_id")
    observed = "1 of 2 rows holds NULL"
    assert [run["results"][1][field] for field in fields] == [
        *("t", "failing", "failing", 1, observed, observed, None)
    ]
    (table,) = project.json("status")["tables"]
    assert (table["table"], table["marker"]) == ("t", "2 checks failing")
    assert table["failing_since"] == run["results"][1]["failing_since"]
    assert table["failing_since"].endswith("Z")
    assert [check["state"] for check in table["checks"]] == [
        "passing",
        "failing",
        "failing",
        "error",
    ]
    assert {each["run_id"] for each in project.json("history", "t")["results"]} == {run["run_id"]}


def test_status_spells_out_what_needs_a_person_or_what_is_asked_for(project):
    assert project.cli("status").stdout == "t  Not yet evaluated\n"
    project.cli("run")
    assert "PASSING" not in project.cli("status").stdout
    assert "Reports join on it." in project.cli("status").stdout
    assert "PASSING  passing" in project.cli("status", "t").stdout
    assert "Did you mean `failing`?" in project.cli("history", "t", "failng").stderr


def test_junit(project):
    path = project.path / "reports" / "junit.xml"
    project.cli("run", "--junit", path)
    root = ElementTree.parse(path).getroot()
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["4", "1", "1"]
    assert "Reports join on it." in root.find(".//testcase[@name='failing']/failure").text
    project.cli("run", "--junit", path, "--fail-on", "warn")
    assert ElementTree.parse(path).getroot().get("failures") == "2"


def test_a_report_that_cannot_be_written_does_not_exit_zero(project):
    project.configure(CHECKS["passing"])
    done = project.cli("run", "--junit", project.path / "profiles.yml" / "junit.xml")
    assert (done.exit_code, "can't write the report" in done.stderr) == (3, True)


def test_users_text_stays_text_in_every_report(project):
    project.configure(CHECKS["failing"] | {"name": HOSTILE, "reason": HOSTILE})
    junit, markdown = project.path / "a.xml", project.path / "a.md"
    report = project.cli("run", "--junit", junit, "--markdown", markdown).stdout
    assert report.startswith(r"FAILING  t: <b>|`x` @all [a](b) \x1b[31m # ]]>")
    assert ElementTree.parse(junit).find(".//testcase").get("name").startswith("<b>|")
    assert (
        r"| &lt;b&gt;\|\`x\` @&#8203;all \[a\](b) \\x1b\[31m # \]\]&gt; |" in markdown.read_text()
    )
    assert project.cli("compile").stdout.splitlines()[1] == "select"


def test_markdown_fits_a_comment_however_much_fails(project):
    project.configure(*(CHECKS["failing"] | {"reason": "why " * 2_000} for _ in range(300)))
    project.cli("run", "--markdown", project.path / "a.md")
    text = (project.path / "a.md").read_text()
    assert len(text) < 65_536
    assert "300 failing" in text
    assert "more. `tablehealth status` lists them all." in text


def test_a_crowded_table_is_pointed_out_and_every_check_runs(project):
    project.configure(*[CHECKS["passing"]] * 21)
    for command in ("validate", "run", "status"):
        assert "`limits.checks_per_table` is 20" in project.cli(command).stdout
    assert len(project.run().results) == 21
    project.record("row_count", "silence", project.now)
    assert not project.run().notices
    project.configure(*[CHECKS["passing"]] * 21, limits={"checks_per_table": 21})
    assert "checks_per_table" not in project.cli("validate").stdout


def test_rows_as_csv_and_with_a_limit(warehouse, project):
    warehouse.table(
        "t", {"x": "integer", "=n": "text"}, [(-1, "=1+1"), (-2, 'a,"b"\nc'), (-3, None)]
    )
    project.configure({"name": "c", "type": "range", "column": "x", "min": 0})
    text = project.cli("rows", "t", "c", "--format", "csv").stdout
    assert list(csv.reader(io.StringIO(text))) == [
        *(["x", "'=n"], ["-1", "'=1+1"], ["-2", 'a,"b"\nc'], ["-3", ""])
    ]
    found = project.json("rows", "t", "c", "--limit", 2)
    assert (len(found["rows"]), found["truncated"]) == (2, True)


def test_a_terminal_gets_colour_and_progress_and_a_pipe_neither(warehouse, project):
    project.configure({"type": "sql", "query": warehouse.slow_query}, timeout="1500ms")
    piped = project.start("run").communicate(timeout=120)
    assert ("\x1b" in piped[0], piped[1]) == (False, "")
    ours, theirs = pty.openpty()
    environment = {key: value for key, value in os.environ.items() if key != "NO_COLOR"}
    project.start("run", stdout=theirs, stderr=theirs, env=environment).wait(120)
    shown = b""
    while b"Recorded" not in shown:
        shown += os.read(ours, 65_536)
    for end in (ours, theirs):
        os.close(end)
    assert b"0 of 1 statements done" in shown
    assert b"\x1b[35m" in shown


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        ("--help", "pydantic jinja2 yaml duckdb"),
        ("compile", "duckdb psycopg"),
        ("run", "sqlglot psycopg pandas pyarrow snowflake google databricks"),
    ],
)
def test_a_command_imports_only_what_it_needs(project, words, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "tablehealth", words]
    log = subprocess.run(command, cwd=project.path, capture_output=True, text=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "click" in imported
    assert not imported & set(unwanted.split())


def test_a_gate_that_names_the_live_table_lets_nothing_through(warehouse, project):
    warehouse.table("next", {"x": "integer"}, [-1])
    query = f"select * from {warehouse.schema}.t where x < -5"
    project.configure({"type": "sql", "query": query, "gate": True})
    done = project.cli("publish", "next", "--to", "t")
    assert (done.exit_code, "doesn't read the candidate" in done.stdout) == (3, True)
