"""There is no room for what a command prints or writes."""

import os
from pathlib import Path

import pytest
from click.shell_completion import BashComplete

from tablehealth.cli.main import cli
from tests.faults.stepping import limit_files
from tests.warehouses import on

NO_ROOM = "No space left on device"


@pytest.fixture
def passing(warehouse, project):
    warehouse.table("t", {"x": "integer"}, [1])
    project.configure({"type": "row_count"})
    return project


@pytest.fixture
def full():
    with Path("/dev/full").open("w") as device:
        yield device


@pytest.mark.parametrize(
    ("words", "code"),
    [("run", 3), ("run --format json", 3), ("status --format json", 2), ("schema", 2)],
)
@on("duckdb")
def test_output_that_is_lost_is_neither_a_pass_nor_a_failure(passing, full, words, code):
    process = passing.start(*words.split(), stdout=full)
    assert process.communicate() == (None, f"can't write the output: {NO_ROOM}\n")
    assert process.returncode == code


@on("duckdb")
def test_a_mistake_that_cannot_be_told_keeps_its_exit_code(passing, full):
    assert passing.start("run", "absent", "--format", "json", stdout=full, stderr=full).wait() == 2


@pytest.mark.parametrize(("least", "code"), [(1, 0), (2, 1)])
@on("duckdb")
def test_a_reader_that_has_left_changes_no_verdict(passing, least, code):
    passing.configure({"type": "row_count", "min": least})
    reading, writing = os.pipe()
    os.close(reading)
    process = passing.start("run", stdout=writing)
    os.close(writing)
    assert (process.communicate(), process.returncode) == ((None, ""), code)


@pytest.mark.parametrize("option", ["--junit", "--markdown"])
@on("duckdb")
def test_a_report_that_is_lost_costs_no_record_and_is_no_pass(passing, option):
    done = passing.cli("run", option, "/dev/full")
    assert (done.exit_code, done.stderr) == (3, f"/dev/full: can't write the report: {NO_ROOM}\n")
    assert passing.state()["row_count"].state == "passing"


@pytest.mark.parametrize("option", ["--junit", "--markdown"])
@on("duckdb")
def test_an_earlier_report_does_not_outlive_a_run_that_checked_nothing(passing, warehouse, option):
    report = passing.path / "report"
    assert (passing.cli("run", option, report).exit_code, "passing" in report.read_text()) == (
        0,
        True,
    )
    warehouse.path.unlink()
    assert (passing.cli("run", option, report).exit_code, report.read_text()) == (2, "")


def test_completing_a_command_in_the_shell_keeps_an_earlier_report(tmp_path):
    (report := tmp_path / "report").write_text("earlier")
    completion = BashComplete(cli, {}, "tablehealth", "_TABLEHEALTH_COMPLETE")
    assert completion.get_completions(["run", "--junit", str(report)], "--verb")
    assert report.read_text() == "earlier"


@on("postgres")
def test_an_edit_that_does_not_fit_leaves_the_file_whole_and_can_be_repeated(shop, project):
    shop.start_afresh(first_run=False)
    files = {file: file.read_bytes() for file in project.path.iterdir()}
    words = "check", "edit", "t", "positive", "min=-5"
    run = shop.start(*words)
    limit_files(run.process.pid, 100)
    assert run.finish() == (2, "", "tablehealth.yml: can't write the file: File too large\n")
    assert {file: file.read_bytes() for file in project.path.iterdir()} == files
    assert shop.recovers() == 1
    assert project.cli(*words).exit_code == 0
