"""A run as JUnit XML: a suite per table and a case per check."""

from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tablehealth.history.events import Status
from tablehealth.reports.text import since
from tablehealth.results import CheckResult, FailOn, RunResult
from tablehealth.wording import printable

_TAGS = {Status.FAILING: "failure", Status.ERROR: "error", Status.SKIPPED: "skipped"}
_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit(run: RunResult, fail_on: FailOn) -> str:
    root = Element("testsuites", name="tablehealth", time=str(run.seconds))
    for table, results in groupby(run.results, key=lambda result: result.table):
        suite = SubElement(root, "testsuite", name=printable(table))
        for result in results:
            _case(suite, result, run, fail_on)
    if run.record_error:
        suite = SubElement(root, "testsuite", name="tablehealth")
        case = SubElement(suite, "testcase", classname="tablehealth", name="results are recorded")
        SubElement(case, "error", message=printable(run.record_error))
    for element in (root, *root):
        for total, tag in _TOTALS.items():
            element.set(total, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _case(suite: Element, result: CheckResult, run: RunResult, fail_on: FailOn) -> None:
    names = {"classname": printable(result.table), "name": printable(result.check)}
    case = SubElement(suite, "testcase", names)
    tag = _TAGS.get(result.status)
    if tag == "failure" and result.severity == "warn" and fail_on != "warn":
        tag = None  # CI servers fail a build on any <failure>.
    details = {
        "Status": f"{result.status} (severity {result.severity})",
        "Reason": result.reason,
        "Asserts": result.assertion,
        "Observed": result.observed,
        "Failing since": since(result, run),
    }
    message = {"message": printable(result.message)} if tag else {}
    body = "\n".join(f"{label}: {text}" for label, text in details.items() if text)
    SubElement(case, tag or "system-out", message).text = printable(body)
