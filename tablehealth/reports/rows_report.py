"""Failing rows, for the terminal, a spreadsheet or a program."""

import csv
import io
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from tablehealth.reports.json_report import to_json
from tablehealth.reports.terminal import facts, grid, heading
from tablehealth.results import FailingRows
from tablehealth.wording import counted


def rows_report(found: FailingRows) -> Iterator[str]:
    yield heading(found.table, found.check)
    yield from facts({"Reason": found.reason, "Asserts": found.assertion})
    yield ""
    if not found.rows:
        yield "No rows fail this check now."
        return
    yield from grid(found.columns, [list(map(_for_people, row)) for row in found.rows])
    count = counted(len(found.rows), "row")
    yield f"\nThe first {count}. `--limit` shows more." if found.truncated else f"\n{count}."


def rows_csv(found: FailingRows) -> str:
    text = io.StringIO()
    rows = (map(_for_spreadsheets, row) for row in (found.columns, *found.rows))
    csv.writer(text).writerows(rows)
    return text.getvalue()


def rows_json(found: FailingRows) -> dict[str, Any]:
    keys: list[str] = []
    for column in found.columns:  # A query may return two columns of one name.
        key, number = column, 1
        while key in keys:
            key = f"{column}_{(number := number + 1)}"
        keys.append(key)
    return {
        "table": found.table,
        "check": found.check,
        "columns": keys,
        "rows": [dict(zip(keys, map(_for_json, row), strict=True)) for row in found.rows],
        "truncated": found.truncated,
    }


def _for_json(value: Any) -> Any:
    return str(Decimal(value)) if isinstance(value, float) and not math.isfinite(value) else value


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    if isinstance(value, list | dict | tuple | bool):
        return to_json(value, indent=None)
    return str(_for_json(value))


def _for_people(value: Any) -> str:
    if isinstance(value, str) and (value != value.strip() or value in ("", "NULL")):
        return repr(value)  # Stray spaces are often the very fault.
    return "NULL" if value is None else _as_text(value)


def _for_spreadsheets(value: Any) -> str | None:
    if isinstance(value, str) and re.match(r"\s*[-+=@]|[\t\r]", value):
        return "'" + value  # Or it would run as a formula.
    return None if value is None else _as_text(value)
