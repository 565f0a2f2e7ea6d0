"""The docs match the code, and their examples run."""

import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import fields
from urllib.parse import unquote

import click
import duckdb
import pytest
import yaml
from click.testing import CliRunner

from docs.generate import DOCS, fresh_pages
from tablehealth import Project, results
from tablehealth.cli.main import cli
from tablehealth.history.tables import BATCH_COLUMNS, EVENT_COLUMNS
from tablehealth.scaffold.demo import write_demo

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
ALL_PAGES = [*PAGES, *sorted(DOCS.glob("*/*.md")), DOCS.parent / "CHANGELOG.md"]
DOCUMENTS = [
    *(results.CheckResult, results.RunResult, results.TriggerResult, results.BuildResult),
    *(results.PublishResult, results.ProjectStatus, results.TableStatus, results.CheckStatus),
    *(results.PastResult, results.Backtest, results.CompiledStatement, results.Change),
]
# These need a dbt project, or don't end by themselves.
ONLY_PARSED = {"dbt", "after-build", "serve", "mcp"}


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def command_lines(page):
    """The words after `tablehealth`, where it starts a line or follows `--`."""
    script = "".join(examples(page, "sh")).replace("\\\n", " ")
    lines = re.findall(r"(?:^(?:\S+/)?|.* -- )tablehealth (.+)", script, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def configure(demo, page, example):
    (demo / "macros" / "examples.sql").write_text("\n".join(examples(page, "jinja")))
    profile = "" if "profile" in yaml.safe_load(example) else "profile: shop\n"
    (demo / "tablehealth.yml").write_text(profile + example)


@pytest.fixture(scope="module")
def written_demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_demo(folder)
    return folder


@pytest.fixture
def demo(written_demo, tmp_path):
    """In the working folder."""
    return shutil.copytree(written_demo, tmp_path, dirs_exist_ok=True)


def test_the_generated_parts_are_fresh():
    stale = [page.name for page, text in fresh_pages().items() if page.read_text() != text]
    assert not stale, "Run `make docs`."


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("history.md", [*EVENT_COLUMNS, *BATCH_COLUMNS]),
        ("commands.md", [field.name for each in DOCUMENTS for field in fields(each)]),
    ],
)
def test_every_field_is_described(page, names):
    text = (DOCS / page).read_text()
    assert not [name for name in names if f"`{name}`" not in text]


@pytest.mark.parametrize("page", ALL_PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\(([^)]+)", prose(page)):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize(
    "words", [words for page in ALL_PAGES for words in command_lines(page)], ids=" ".join
)
def test_each_command_line_parses(words):
    command = cli
    while isinstance(command, click.Group):
        name, *words = words
        command = command.commands[name]
    command.make_context(name, words)


@pytest.mark.parametrize("page", list(filter(command_lines, PAGES)), ids=lambda page: page.name)
def test_the_command_lines_run_in_order(demo, page):
    """On the demo's data, with the page's first YAML example or else the demo's own checks."""
    for example in examples(page, "yaml")[:1]:
        configure(demo, page, example)
    with duckdb.connect(demo / "shop.duckdb") as database:
        database.execute("create schema staging; create table staging.orders_next as from orders")
    # `trigger` has nothing to evaluate without an on-demand check.
    on_demand = any(check.schedule == "ondemand" for check in Project.load().checks())
    left_out = ONLY_PARSED if on_demand else {*ONLY_PARSED, "trigger"}
    for words in command_lines(page):
        if words[0] not in left_out and "--url" not in words:
            done = CliRunner().invoke(cli, words, catch_exceptions=False)
            assert done.exit_code in (0, 1), f"{shlex.join(words)}\n{done.output}"


@pytest.mark.parametrize(
    ("page", "example"),
    [(page, example) for page in PAGES for example in examples(page, "yaml")],
    ids=lambda value: getattr(value, "name", ""),
)
def test_each_yaml_example_gets_verdicts(demo, page, example):
    configure(demo, page, example)
    run = Project.load(strict=True).run()
    assert not [result.message for result in run.results if result.status == "error"]
    assert run.recorded_in


def test_the_python_and_sql_examples_run(demo):
    def output(*arguments):
        return subprocess.run([sys.executable, *arguments], capture_output=True, text=True).stdout

    (example,) = examples(DOCS / "commands.md", "python")
    assert "exit code 1" in output("-c", example)
    assert "have no parent" in output(DOCS.parent / "examples/stop_a_pipeline.py", "orders")
    (query,) = examples(DOCS / "history.md", "sql")
    script = f"import duckdb; print(duckdb.connect('shop.duckdb').execute({query!r}).fetchone())"
    assert "orders have a customer" in output("-c", script)
