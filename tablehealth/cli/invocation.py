"""What every command shares: the options that find a project, output, and errors."""

import functools
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from tablehealth.cli.streams import OutputError, emit, tell
from tablehealth.errors import TablehealthError

if TYPE_CHECKING:
    from tablehealth.project import Project

NOTHING_CHECKED, INTERRUPTED = 2, 130
_FINDERS = {
    "--project-dir": ("DIR", "The project's folder. By default the nearest one from here upwards."),
    "--profiles-dir": ("DIR", "The folder of profiles.yml. By default where dbt looks."),
    "--profile": ("NAME", "The profile to use in place of the project's."),
    "--target": ("NAME", "The profile's target to use in place of its default."),
    "--vars": ("YAML", "Values for var(), such as '{region: eu}'."),
}
_ARTIFACT_FINDERS = {
    "--target-path": ("DIR", "The folder of dbt's artifacts. By default where dbt puts them."),
    "--state": ("DIR", "The folder of another manifest, for state: and --defer."),
    "--defer": (None, "Read a table that this target lacks where that manifest has it."),
    "--favor-state": (None, "With --defer, do so for every table that isn't selected."),
}


@dataclass(frozen=True)
class Invocation:
    project_dir: str | None
    profiles_dir: str | None
    profile: str | None
    target: str | None
    vars: str | None
    format: str
    target_path: str | None = None
    state: str | None = None
    defer: bool = False
    favor_state: bool = False

    def load(
        self, *, strict: bool = False, credentials: bool = True, manifest: bool = True
    ) -> Project:
        from tablehealth.project import Project

        return Project.load(
            self.project_dir,
            target=self.target,
            profiles_dir=self.profiles_dir,
            profile=self.profile,
            variables=self.vars,
            state=self.state,
            defer=self.defer,
            favor_state=self.favor_state,
            target_path=self.target_path,
            manifest=manifest,
            strict=strict,
            credentials=credentials,
        )

    @property
    def options(self) -> list[str]:
        """The words that make another command find the same project and target."""
        given = {
            flag: getattr(self, flag[2:].replace("-", "_")) for flag in _FINDERS | _ARTIFACT_FINDERS
        }
        return [
            word
            for flag, value in given.items()
            if value
            for word in (flag, value)
            if word is not True
        ]

    def show(self, result: Any, lines: Iterable[str]) -> None:
        if self.format == "json":
            from tablehealth.reports.json_report import to_json

            emit(to_json(result).encode())  # JSON is UTF-8 whatever the terminal is.
        else:
            emit("\n".join(lines))


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Read selections as dbt does: `-sa b` is `-s a -s b`."""
        words, listing = list[str](), None
        for word in (part for each in args for part in re.split(r"(?<=^-[sm])(?=[^ ])", each)):
            if listing and not word.startswith("-") and words[-1] != listing:
                words.append(listing)
            elif word.startswith("-"):
                listing = word if word in ("-s", "--select", "--exclude") else None
            words.append(word)
        return super().parse_args(ctx, words if self.name in ("run", "compile", "dbt") else args)


def command(
    name: str | None = None,
    formats: tuple[str, ...] = ("text", "json"),
    *,
    reads_artifacts: bool = False,
    passes_on: bool = False,
) -> Callable[[Callable[..., int | None]], click.Command]:
    """Make a command of a function that takes an `Invocation` and returns an exit code."""

    def decorate(function: Callable[..., int | None]) -> click.Command:
        @functools.wraps(function)
        def invoke(**given: Any) -> None:
            call = Invocation(
                **{key: given.pop(key) for key in Invocation.__annotations__ if key in given}
            )
            try:
                code = function(call, **given)
            except TablehealthError as error:
                _report(error, call)
                code = NOTHING_CHECKED
            except KeyboardInterrupt:
                tell("Interrupted. Running statements were cancelled.")
                code = INTERRUPTED
            except Exception as error:
                # Left alone it would exit with 1, which says that a check is failing.
                if os.environ.get("TABLEHEALTH_TRACEBACK") or isinstance(error, BrokenPipeError):
                    raise
                cause = f"tablehealth hit a bug of its own ({type(error).__name__})"
                fix = "Please report it, with what TABLEHEALTH_TRACEBACK=1 prints."
                _report(TablehealthError(cause, fix), call)
                code = NOTHING_CHECKED
            raise click.exceptions.Exit(code or 0)

        made = click.command(
            name, _Command, context_settings={"ignore_unknown_options": passes_on}
        )(invoke)
        for flag, (metavar, text) in (
            _FINDERS | _ARTIFACT_FINDERS if reads_artifacts else _FINDERS
        ).items():
            flags = [flag, "-t"] if flag == "--target" else [flag]
            made.params.append(click.Option(flags, metavar=metavar, is_flag=not metavar, help=text))
        choice, text = click.Choice(formats), "How to print the result."
        made.params.append(click.Option(["--format"], type=choice, default="text", help=text))
        return made

    return decorate


def _report(error: TablehealthError, call: Invocation) -> None:
    from tablehealth.wording import printable

    tell(printable(str(error)))
    if len(error.problems) > 1:
        tell(f"\n{len(error.problems):,} problems.")
    if call.format == "json":
        errors = [
            {"file": at and at.file, "line": (at and at.line) or None, "cause": cause, "fix": fix}
            for cause, fix, at in error.problems
        ]
        with suppress(OutputError):
            call.show({"errors": errors}, ())
