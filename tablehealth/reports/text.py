"""Pieces that the written reports share."""

from datetime import datetime, timedelta

from tablehealth.history.events import Status
from tablehealth.results import BuildResult, CheckResult, PublishResult, RunResult
from tablehealth.wording import counted, in_words, listed, moment


def moment_and_age(at: datetime, now: datetime) -> str:
    age = now - at
    return moment(at) + f" ({in_words(age, 1)} ago)" * (age >= timedelta(minutes=1))


def since(result: CheckResult, run: RunResult) -> str | None:
    if result.failing_since and result.failing_since >= run.started_at:
        return "this run"
    return moment_and_age(result.failing_since, run.started_at) if result.failing_since else None


def worst_first(run: RunResult) -> list[CheckResult]:
    """Failures by severity, and among equals the newest first: those are the news."""

    def order(result: CheckResult) -> tuple[bool, timedelta]:
        age = run.started_at - (result.failing_since or run.started_at)
        return result.severity != "error", max(age, timedelta(0))

    return sorted(run.having(Status.FAILING), key=order)


def tally(run: RunResult) -> str:
    failing = run.having(Status.FAILING)
    warnings = sum(result.severity == "warn" for result in failing)
    silenced = sum(result.silenced for result in run.results)
    counts = {
        "failing" + (f" ({warnings:,} of severity warn)" if warnings else ""): len(failing),
        "still failing": len(run.still_failing),
        "couldn't be evaluated": len(run.having(Status.ERROR)),
        "passing": len(run.having(Status.PASSING)),
        "silenced": silenced,
        "skipped": len(run.having(Status.SKIPPED)) - silenced - len(run.still_failing),
    }
    told = ", ".join(f"{count:,} {label}" for label, count in counts.items() if count)
    return told or "No check was evaluated"


def downstream(result: CheckResult) -> str | None:
    if not (impact := result.impact):
        return None
    models = listed(impact.models, 5, of=impact.model_count)
    exposures = listed(impact.exposures, 5)
    return "; ".join(filter(None, [models, exposures and f"exposures: {exposures}"])) or None


def upstream(result: CheckResult) -> str | None:
    causes = result.impact.failing_upstream if result.impact else []
    return (
        f"{listed(causes, 3)} {'is' if len(causes) == 1 else 'are'} failing too" if causes else None
    )


def conclusion(run: RunResult) -> str | None:
    """What became of a publication or a build."""
    if isinstance(run, PublishResult):
        if run.published:
            return f"Published {run.candidate} as {run.table}."
        why = run.publish_error or "a gate did not pass"
        if run.published is None:
            return f"{run.table} is wholly old or wholly new, so publish again: {why.rstrip('.')}."
        return f"Not published, and {run.table} is untouched: {why.rstrip('.')}."
    if isinstance(run, BuildResult) and run.gate_stopped:
        return f"A gate stopped the build, and {counted(len(run.not_built), 'table')} went unbuilt."
    return None
