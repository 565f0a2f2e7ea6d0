"""The commands that write, silence and protect a check."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from tablehealth.cli.invocation import Invocation, command
from tablehealth.errors import ConfigError

if TYPE_CHECKING:
    from tablehealth.results import Authored, Change

_LISTS = ("tags", "columns", "to_column", "group_by", "segment_by")
_keys = click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="KEYS...")


def _table_and_check(function: Callable[..., Any]) -> Callable[..., Any]:
    return click.argument("table")(click.argument("check")(function))


@command(passes_on=True)
@click.argument("table")
@_keys
def add(call: Invocation, table: str, words: tuple[str, ...]) -> int:
    """Write a check into the project's files, and give its verdict.

    KEYS are its keys, as `type=range`, as `--type range`, or as YAML between braces.
    """
    return _show_verdict(call, call.load().add_check(table, _read_keys(words)))


@command(passes_on=True)
@_table_and_check
@_keys
@click.option("--unset", multiple=True, metavar="KEY", help="Remove this key.")
def edit(
    call: Invocation, table: str, check: str, words: tuple[str, ...], unset: tuple[str, ...]
) -> int:
    """Change a check's keys. If that changes what it asserts, give its verdict."""
    changes = _read_keys(words) | dict.fromkeys(unset)
    return _show_verdict(call, call.load().edit_check(table, check, changes))


@command()
@_table_and_check
@click.option("--reason", required=True, metavar="TEXT", help="Why. It is recorded with your name.")
@click.option("--until", metavar="TIME", help="A length such as 3d, a date, or a time in ISO 8601.")
def silence(call: Invocation, table: str, check: str, reason: str, until: str | None) -> None:
    """Stop a check from running and from counting."""
    _show(call, call.load().silence(table, check, reason=reason, until=until))


@command()
@_table_and_check
def unsilence(call: Invocation, table: str, check: str) -> None:
    """Let a silenced check run again, from a fresh start."""
    _show(call, call.load().unsilence(table, check))


@command()
@_table_and_check
def protect(call: Invocation, table: str, check: str) -> None:
    """Record a check as the files have it, so that only an admin can change or silence it."""
    _show(call, call.load().protect(table, check))


@command()
@_table_and_check
def unprotect(call: Invocation, table: str, check: str) -> None:
    """Make a protected check an ordinary one."""
    _show(call, call.load().unprotect(table, check))


@click.group(commands=[add, edit, silence, unsilence, protect, unprotect])
def check() -> None:
    """Write, silence or protect one check."""


@command("never-stale")
@click.argument("table")
@click.option("--undo", is_flag=True, help="Remove the mark.")
def never_stale(call: Invocation, table: str, undo: bool) -> None:
    """Mark a table that is not meant to be updated, and silence its freshness check."""
    _show(call, call.load().never_stale(table, undo=undo))


def _show(call: Invocation, change: Change) -> None:
    from tablehealth.reports.managing_reports import change_report

    call.show(change, change_report(change))


def _show_verdict(call: Invocation, authored: Authored) -> int:
    from tablehealth.reports.managing_reports import authored_report

    call.show(authored, authored_report(authored, call.options))
    return authored.exit_code("never")


def _read_keys(words: Sequence[str]) -> dict[str, Any]:
    from tablehealth.checks.scalars import Plain
    from tablehealth.config.yaml_file import read_strictly

    keys: dict[str, Any] = {}
    rest = list(words)
    while rest:
        word = rest.pop(0)
        if word.lstrip().startswith("{"):
            keys |= read_strictly(os.fsencode(word), "the check")
            continue
        key, joined, text = word.removeprefix("--").partition("=")
        if not (key.replace("-", "_").isidentifier() and (joined or word.startswith("--"))):
            raise ConfigError(
                f"`{word}` is not a key with a value",
                "Write `key=value`, in quotes if it has spaces.",
            )
        if not joined:
            text = rest.pop(0) if rest and not rest[0].startswith("--") else "true"
        key = key.replace("-", "_")
        if key in ("name", "reason", "pattern") or text.startswith("{{"):
            keys[key] = Plain(text)
        elif text.startswith(("[", "{")):
            keys[key] = read_strictly(os.fsencode(f"it: {text}"), f"`{key}`")["it"]
        elif key in _LISTS and "," in text:  # The file would get it in quotes, as one name.
            raise ConfigError(f"`{key}` holds a comma", f"Write several as `{key}='[a, b]'`.")
        else:
            keys[key] = Plain(text)
    return keys
