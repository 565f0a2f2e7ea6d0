"""What the commands that evaluate checks share: their options, and how they end."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tablehealth.cli.invocation import Invocation
from tablehealth.cli.streams import OutputError, tell

if TYPE_CHECKING:
    from tablehealth.results import FailOn, RunResult


NOT_RECORDED = 3


def _emptied(context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    """If this run ends early, an earlier run's report must not pass for its own."""
    if path and path.is_file() and not context.resilient_parsing:  # As the shell completes a word.
        with suppress(OSError):  # Writing the report will say so.
            path.write_bytes(b"")
    return path


_FILE: dict[str, Any] = {"type": click.Path(dir_okay=False, path_type=Path), "callback": _emptied}

baseline_option = click.option(
    "--baseline", metavar="TARGET", help="Tell what is newly failing from what fails there too."
)


def fail_on_option(default: str | None) -> Callable[[Any], Any]:
    otherwise = f"By default {default}." if default else "Without it, no verdict does."
    return click.option(
        "--fail-on",
        type=click.Choice(["error", "warn", "never"]),
        default=default,
        help=f"The lowest severity whose failure gives exit code 1. {otherwise}",
    )


def schedule_options[F: Callable[..., Any]](function: F) -> F:
    run = click.option(
        "--schedule-run",
        metavar="ID",
        help="Work that shares this id is one run, until `record schedule` closes it.",
    )
    named = click.option(
        "--schedule", metavar="NAME", help="The schedule that this work belongs to."
    )
    return named(run(function))


def report_options[F: Callable[..., Any]](function: F) -> F:
    """The function gets them as keys, for `Reporting`."""
    verbose = click.option(
        "--verbose", "-v", is_flag=True, help="Show the passing and the skipped checks too."
    )
    markdown = click.option("--markdown", **_FILE, help="Also write a summary here, as Markdown.")
    junit = click.option("--junit", **_FILE, help="Also write the results here, as JUnit XML.")
    return junit(markdown(verbose(function)))


@dataclass(frozen=True)
class Reporting:
    call: Invocation
    junit: Path | None
    markdown: Path | None
    verbose: bool

    def end(
        self, result: RunResult, fail_on: FailOn | None, first_lines: Iterable[str] = ()
    ) -> int:
        """Show the result, and return the exit code."""
        from tablehealth.reports.run_report import run_report

        written = True
        if self.junit:
            from tablehealth.reports.junit import junit

            written &= _write(self.junit, junit(result, fail_on or "error"))
        if self.markdown:
            from tablehealth.reports.markdown import markdown

            written &= _write(self.markdown, markdown(result))
        lines = run_report(result, self.call.options, verbose=self.verbose)
        try:
            self.call.show(result, chain(first_lines, lines))
        except OutputError as error:
            tell(str(error))
            written = False
        code = result.exit_code(fail_on) if fail_on else NOT_RECORDED * bool(result.record_error)
        return code or (0 if written else NOT_RECORDED)


def _write(path: Path, text: str) -> bool:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        tell(f"{path}: can't write the report: {error.strerror}")
        return False
    return True
