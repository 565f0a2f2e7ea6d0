"""The recorded state and past results, for the terminal."""

from collections.abc import Iterator
from datetime import datetime

from click import style

from tablehealth.history.state import WORST_FIRST, State
from tablehealth.reports.terminal import (
    LABELS,
    alert_lines,
    badge,
    bold,
    facts,
    grid,
    heading,
    notes,
)
from tablehealth.reports.text import moment_and_age
from tablehealth.results import Alerts, CheckStatus, ProjectStatus, TableHistory, TableStatus
from tablehealth.wording import counted, moment, one_line


def status_report(status: ProjectStatus, *, every_check: bool) -> Iterator[str]:
    """Without `every_check`, only failing and broken checks are spelled out."""
    for table in sorted(status.tables, key=_rank):
        checks = sorted(table.checks, key=lambda check: WORST_FIRST.index(check.state))
        shown = [check for check in checks if every_check or check.state in WORST_FIRST[:2]]
        yield (
            f"{bold(table.table)}  {_marker(table, status.as_of)}"
            + " (never stale)" * table.never_stale
        )
        for check in shown:
            yield from _check(check, status.as_of)
        if shown:
            yield ""
    if not status.tables:
        yield "There are no tables yet. Add some in tablehealth.yml."
    yield from notes(status.notices)
    yield from alert_lines(Alerts(undelivered=status.undelivered))


def history_report(history: TableHistory) -> Iterator[str]:
    if not history.results:
        yield f"No results are recorded for {one_line(history.table)} on this target."
        return
    newest = history.results[0]
    one_check = all(result.check == newest.check for result in history.results)
    yield heading(history.table, newest.check if one_check else None)
    if one_check:
        yield from facts({"Reason": newest.reason, "Asserts": newest.assertion})
    yield ""
    rows = [
        [
            moment(r.at),
            *([] if one_check else [r.check]),
            LABELS[r.status][0].lower(),
            r.message or "",
        ]
        for r in history.results
    ]
    yield from grid(["When", *([] if one_check else ["Check"]), "Result", "Observed"], rows)


def _rank(table: TableStatus) -> int:
    return min((WORST_FIRST.index(check.state) for check in table.checks), default=len(WORST_FIRST))


def _marker(table: TableStatus, now: datetime) -> str:
    if not table.marker:
        return style("(all checks silenced)" if table.checks else "(no checks)", dim=True)
    overdue, state = any(check.overdue for check in table.checks), WORST_FIRST[_rank(table)]
    colour = "yellow" if overdue and state is State.PASSING else LABELS[state][1]
    text = style(table.marker + " (out of date: tick is overdue)" * overdue, fg=colour, bold=True)
    if table.failing_since:
        return f"{text} since {moment_and_age(table.failing_since, now)}"
    times = [c.evaluated_at for c in table.checks if c.evaluated_at and not c.silence]
    if times and state is State.PASSING:
        return f"{text}: {counted(len(times), 'check')}, as of {moment_and_age(min(times), now)}"
    return text


def _check(check: CheckStatus, now: datetime) -> Iterator[str]:
    silenced = evaluated = None
    if silence := check.silence:
        until = f" until {moment(silence.until)}" if silence.until else ""
        silenced = f"by {silence.by} on {moment(silence.at)}{until}: {silence.reason}"
    if check.evaluated_at:
        evaluated = moment_and_age(check.evaluated_at, now)
        evaluated += ", before its assertion was edited" * check.edited
        evaluated += "; overdue" * check.overdue
    yield (
        f"  {badge(check.state, check.severity)}  {bold(check.name)}"
        + " (protected)" * check.protected
    )
    details = {
        "Reason": check.reason,
        "Asserts": check.assertion,
        "Observed" if check.observed else "Cause": check.message,
        "Since": moment_and_age(check.failing_since, now) if check.failing_since else None,
        "Last run": evaluated,
        "Silenced": silenced,
    }
    yield from facts(details, indent=4)
