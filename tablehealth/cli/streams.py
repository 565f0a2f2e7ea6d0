"""Standard output and error. A failure to write to them must not pass for a failing check."""

import os
import sys
from typing import TextIO

import click

from tablehealth.errors import TablehealthError


class OutputError(TablehealthError):
    """The result was not printed whole."""


def emit(result: str | bytes, *, newline: bool = True) -> None:
    try:
        click.echo(result, nl=newline, color=False if os.environ.get("NO_COLOR") else None)
    except OSError as error:
        _give_up(sys.stdout)
        if not isinstance(error, BrokenPipeError):  # A reader such as `head` has had enough.
            raise OutputError(f"can't write the output: {error.strerror}") from None


def tell(message: str) -> None:
    try:
        click.echo(message, err=True)
    except OSError:
        _give_up(sys.stderr)


def _give_up(stream: TextIO) -> None:
    """Python would try what is buffered again as it exits, and replace the exit code."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
