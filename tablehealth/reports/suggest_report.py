"""What `suggest` prints."""

from collections.abc import Iterator, Sequence

from tablehealth.config.yaml_edit import flow
from tablehealth.operations.profiling import Suggested
from tablehealth.reports.managing_reports import verdict_lines
from tablehealth.reports.terminal import bold, facts, notes
from tablehealth.wording import counted, one_line, printable


def suggest_report(suggested: Suggested, options: Sequence[str]) -> Iterator[str]:
    profile, written = suggested.profile, suggested.written
    size = f"{counted(profile.rows, 'row')} and {counted(len(profile.columns), 'column')}"
    yield f"{bold(suggested.table)}: {size}, in {counted(profile.scans, 'scan')}"
    yield ""
    for each in () if written else suggested.suggestions:
        yield bold(each.assertion)
        yield from facts({"Reason": each.reason, "Seen": each.evidence})
        keys = flow({key: value for key, value in each.check.items() if key != "reason"})
        yield printable(f"  - {keys}")
        yield ""
    yield from verdict_lines(written, options) if written else ()
    yield from notes(suggested.notices)
    count = counted(len(suggested.suggestions), "check")
    if written:
        yield one_line(f"Wrote {count}, from {written.location} on.")
    elif suggested.suggestions:
        yield f"{count} proposed. Add --write to put them in the project's files."
    else:
        yield "Nothing to add."
