"""The layout that the terminal reports share. Click drops the colours when output is piped."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from click import style

from tablehealth.results import Alerts
from tablehealth.wording import counted, listed, one_line

LABELS = {
    "failing": ("FAILING", "red"),
    "still": ("STILL FAILING", "red"),
    "warn": ("WARNING", "yellow"),
    "error": ("COULDN'T BE EVALUATED", "magenta"),
    "not_evaluated": ("NOT YET EVALUATED", "cyan"),
    "silenced": ("SILENCED", "cyan"),
    "skipped": ("SKIPPED", "cyan"),
    "passing": ("PASSING", "green"),
}


def badge(state: str, severity: str = "error") -> str:
    label, colour = LABELS["warn" if (state, severity) == ("failing", "warn") else state]
    return style(label, fg=colour, bold=True)


def bold(text: str) -> str:
    return style(one_line(text), bold=True)


def heading(table: str | None, check: str | None) -> str:
    return ": ".join(bold(each) for each in (table, check) if each)


def facts(pairs: Mapping[str, str | None], indent: int = 2) -> Iterator[str]:
    for label, text in pairs.items():
        if text:
            yield " " * indent + style(f"{label:<10}", dim=True) + one_line(text)


def notes(notices: Sequence[str]) -> Iterator[str]:
    return (f"{style('Note:', fg='yellow')} {one_line(notice)}" for notice in notices)


def not_recorded(cause: str) -> str:
    return style("Not recorded: ", fg="red", bold=True) + one_line(cause)


def alert_lines(alerts: Alerts) -> Iterator[str]:
    for each in alerts.sent:
        to = f" to {listed(each.recipients, 5)}" * bool(each.recipients)
        yield one_line(f"Sent {counted(each.alerts, 'alert')} by {each.channel}{to}.")
    label = style("Not delivered: ", fg="red", bold=True)
    for waiting in alerts.undelivered:
        what = counted(waiting.alerts, "alert") + f" by {waiting.channel}" * bool(waiting.channel)
        yield label + one_line(f"{what}: {waiting.cause.rstrip('.')}. Later runs try again.")
    if alerts.error:
        yield label + one_line(alerts.error)


def grid(header: Sequence[str], rows: Sequence[Sequence[str]], most: int = 60) -> Iterator[str]:
    """Aligned columns. The last is cut later than the rest, since it pushes nothing aside."""
    limits = [*[most] * (len(header) - 1), 400]
    lines = [list(map(one_line, row, limits, strict=True)) for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        padded = (c + " " * (width - _width(c)) for c, width in zip(line, widths, strict=True))
        text = "  ".join(padded).rstrip()
        yield text if number else style(text, bold=True)


def _width(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(each) in "WF" for each in text)
