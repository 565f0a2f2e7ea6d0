"""Values from YAML stay text as typed until it is known what they are compared with.

So `NO` is Norway and `010` keeps its zero on a text column, while `1` is a number on a number.
"""

import re
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

Bound = Decimal | date | time

_NUMBER = re.compile(r"[-+]?(\d++(_\d++)*\.?\d*+|\.\d+)([eE][-+]?\d{1,3})?", re.ASCII)
_MOST_DIGITS = 4_000  # Python refuses to read or print an integer of many more.
_BOOLEANS = {
    **dict.fromkeys(["true", "t", "yes", "y", "on", "1"], True),
    **dict.fromkeys(["false", "f", "no", "n", "off", "0"], False),
}


class Plain(str):
    """Text that stood without quotes, and so may be meant as a number or a boolean."""

    __slots__ = ()


class Retyped(Plain):
    """A boolean or a fraction that dbt has read from YAML, so that what was typed is lost."""

    __slots__ = ()


class _Fraction(float):
    """Prints as typed, so that version 1.10 doesn't become 1.1."""

    def __init__(self, typed: str) -> None:
        self._typed = str(typed)

    def __repr__(self) -> str:
        return self._typed


class _No(str):
    """Text where it is printed, and false where it is tested, as dbt's users expect."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return False


def native(value: Any) -> Any:
    """Read values as YAML 1.2 does, where no column says what they are."""
    if isinstance(value, dict):
        return {str(key): native(each) for key, each in value.items()}
    if isinstance(value, list):
        return [native(each) for each in value]
    if not isinstance(value, Plain):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if len(value) < _MOST_DIGITS and _NUMBER.fullmatch(value) and not re.match(r"[-+]?0\d", value):
        return _Fraction(value) if re.search("[.eE]", value) else int(value)
    return _No(value) if value in ("no", "No", "off", "Off") else str(value)


def to_number(text: str) -> Decimal | None:
    return Decimal(text) if _NUMBER.fullmatch(text.strip()) else None


def to_boolean(text: str) -> bool | None:
    return _BOOLEANS.get(text.lower())


def to_bound(text: str) -> Bound | None:
    """Read a number, or an ISO 8601 date, timestamp or time of day."""
    text = text.strip()
    if (number := to_number(text)) is not None:
        return number
    with suppress(ValueError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return date.fromisoformat(text)
        if re.match(r"\d{4}-\d\d-\d\d[T ]", text):
            return datetime.fromisoformat(text)
        if re.fullmatch(r"\d\d?:\d\d(:[\d.]+)?", text):
            return time.fromisoformat(text if text[2] == ":" else f"0{text}")
    return None


def shown(value: object) -> str:
    """Write a measured value or a bound for people, without losing a digit."""
    if value is None:
        return "NULL"
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        number = Decimal(str(value))
        if number and abs(number.adjusted()) > 38:
            return str(number)
        text = f"{number:,f}"
        return text.rstrip("0").rstrip(".") if "." in text else text
    return str(value)
