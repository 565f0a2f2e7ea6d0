"""Small pieces of English that messages share."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta

_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))

# Control characters, the marks that reorder text, and what XML forbids.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str, most: int = 1_000) -> str:
    line = printable(re.sub(r"\s*[\r\n\t]\s*", " ", text.strip()))
    return line if len(line) <= most else line[: most - 3] + "..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def in_bytes(count: float) -> str:
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:,.{0 if unit == 'bytes' else 1}f} {unit}"
        count /= 1024
    return f"{count:,.1f} TiB"


def moment(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def in_words(span: timedelta, units: int = 2) -> str:
    """A length of time in its largest units, rounded down."""
    seconds, parts = int(span.total_seconds()), list[str]()
    for unit, length in _UNITS:
        count, seconds = divmod(seconds, length)
        if count or parts:
            parts.append(counted(count, unit) if count else "")
    return " ".join(parts[:units]).strip() or "0 seconds"


def listed(items: Sequence[str], most: int = 12, separator: str = ", ", *, of: int = 0) -> str:
    """`of` is how many there are in all, where `items` are only the first."""
    rest = max(len(items), of) - len(items[:most])
    return separator.join(items[:most]) + f" and {rest:,} more" * bool(rest)


def in_pairs(row: Mapping[str, object]) -> str:
    return ", ".join(f"{key}={'NULL' if value is None else value}" for key, value in row.items())


def did_you_mean(written: str, known: Iterable[str], otherwise: str = "") -> str:
    from difflib import get_close_matches

    by_case = {name.casefold(): name for name in known}
    close = get_close_matches(written.casefold(), by_case, n=1)
    return f"Did you mean `{by_case[close[0]]}`?" if close else otherwise


def suggest(written: str, known: Iterable[str]) -> str:
    """Name the closest choice, or else list them."""
    choices = list(known)
    return did_you_mean(written, choices, f"Choose from: {listed(choices, 20)}." if choices else "")
