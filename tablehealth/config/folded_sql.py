"""Where YAML joins the lines of a check's SQL, a comment would swallow the ones after it."""

import re
from typing import Any

import yaml

_COMMENT = re.compile("--|//|#")
_LINE_END = "\U0010fffd"  # For private use, so YAML passes it through and no SQL holds it.
# Warehouses disagree on where text ends after `\'` or `$$`, so nothing later counts as text.
_PARTS = re.compile(
    rf"""(?:--|//|\#)[^\n{_LINE_END}]* | /\*.*?(?:\*/|\Z) | `[^`]*`
    | (?P<text> '(?:[^'\\]|\\[^'])*+' | "(?:[^"\\]|\\[^"])*+" ) | ['"$].*""",
    re.DOTALL | re.VERBOSE,
)


def may_fold_a_comment(event: Any) -> bool:
    spans_lines = event.start_mark.line < event.end_mark.line
    is_folded = spans_lines and type(event) is yaml.ScalarEvent and event.style != "|"
    return bool(is_folded and _COMMENT.search(event.value))


def ending_comments(typed: list[str], style: str) -> str:
    """What YAML makes of a scalar's lines, but with a line break after each comment."""
    *lines, last = typed
    trailing = " \t\\" if style == '"' else " \t"
    for number, line in enumerate(lines):
        if _COMMENT.search(line):
            end = len(line.rstrip(trailing))
            lines[number] = line[:end] + _LINE_END + line[end:]
    marked = yaml.load("\n".join([*lines, last]), yaml.CBaseLoader)
    marked = _PARTS.sub(
        lambda part: part[0].replace(_LINE_END, "") if part["text"] else part[0], marked
    )
    return re.sub(f"{_LINE_END}[ \n]?", "\n", marked)
