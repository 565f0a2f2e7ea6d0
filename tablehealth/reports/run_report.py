"""A run for the terminal: what needs a person first, and one line for the rest."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence

from click import style

from tablehealth.history.events import Status
from tablehealth.reports.terminal import (
    LABELS,
    alert_lines,
    badge,
    bold,
    facts,
    heading,
    not_recorded,
    notes,
)
from tablehealth.reports.text import conclusion, downstream, since, tally, upstream, worst_first
from tablehealth.results import CheckResult, RunResult
from tablehealth.wording import counted, in_bytes, in_pairs, listed, one_line


def run_report(run: RunResult, options: Sequence[str], *, verbose: bool = False) -> Iterator[str]:
    """`options` are those that make another command find the same project and target."""
    still_failing = run.still_failing
    for result in (*worst_first(run), *still_failing):
        yield from result_block(run, result, options)
    # A missing table or a lost connection breaks many checks for one reason.
    broken: defaultdict[tuple[str, str], list[CheckResult]] = defaultdict(list)
    for result in run.having(Status.ERROR):
        broken[result.table, result.message].append(result)
    for alike in broken.values():
        if len(alike) <= 2:
            yield from (line for result in alike for line in result_block(run, result, options))
        else:
            yield from _shared_error(alike, options)
    for result in (*run.having(Status.PASSING), *run.having(Status.SKIPPED)) if verbose else ():
        if result not in still_failing:
            yield from result_block(run, result, options)
    yield from notes(run.notices)
    yield from alert_lines(run.alerts)
    if run.record_error:
        yield not_recorded(run.record_error)
    colour = {0: "green", 1: "red", 3: "magenta"}[RunResult.exit_code(run, "warn")]
    tables = counted(len({result.table for result in run.results}), "table")
    yield style(tally(run), fg=colour, bold=True)
    scanned = f", scanning {in_bytes(run.bytes_scanned)}" if run.bytes_scanned else ""
    recorded = f"Recorded in {run.recorded_in}." if run.recorded_in else "Not recorded."
    if run.results or run.recorded_in:
        yield one_line(f"{tables} on {run.target} in {run.seconds:.1f} s{scanned}. {recorded}")
    if end := conclusion(run):
        yield bold(end)


def result_block(run: RunResult, result: CheckResult, options: Sequence[str]) -> Iterator[str]:
    broken, calm = result.status is Status.ERROR, result.status in (Status.PASSING, Status.SKIPPED)
    started = since(result, run)
    skipped = result.status is Status.SKIPPED and not result.silenced
    still = skipped and result.previous_status is Status.FAILING
    label = badge(
        "silenced" if result.silenced else "still" if still else result.status, result.severity
    )
    yield f"{label}  {heading(result.table, result.check)}" + " (gate)" * result.gate
    yield from facts(
        {
            "Reason": result.reason,
            "Asserts": result.assertion,
            "Observed": result.observed,
            "Cause": result.message if broken else None,
            "Skipped": result.message if skipped else None,
            "Since": f"failing since {started}" if (broken or skipped) and started else started,
            "Baseline": None
            if calm or not result.baseline
            else f"{LABELS[result.baseline][0].lower()} on {run.baseline}",
            "Upstream": upstream(result),
            "Affects": downstream(result),
            "Owner": None if calm and not still else result.owner,
            "Defined": result.location if broken else None,
            "Repaired?": "`--rejudge` of `run` or `trigger` measures it again"
            if still and result.type == "monitor"
            else None,
            "Details" if broken else "Rows": _rows_command(result, options),
        }
    )
    for row in (result.samples or [])[:10]:
        yield from facts({"Sample": in_pairs(row)})
    yield ""


def _shared_error(alike: Sequence[CheckResult], options: Sequence[str]) -> Iterator[str]:
    first = alike[0]
    yield f"{badge(first.status)}  {heading(first.table, counted(len(alike), 'check'))}"
    yield from facts(
        {
            "Checks": listed([result.check for result in alike], 20, "; "),
            "Cause": first.message,
            "Owner": first.owner,
            "Defined": first.location,
            "Details": _rows_command(first, options),
        }
    )
    yield ""


def _rows_command(result: CheckResult, options: Sequence[str]) -> str | None:
    if not result.has_rows:
        return None
    names = [result.table, result.check]
    dashed = any(name.startswith("-") for name in names)
    words = [*options, "--", *names] if dashed else [*names, *options]
    return shlex.join(["tablehealth", "rows", *words])
