"""The types of the keys in tablehealth.yml."""

import re
from collections import Counter
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, NamedTuple
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
)

from tablehealth.checks.references import read_reference
from tablehealth.checks.scalars import Bound, Plain, shown, to_bound, to_number
from tablehealth.warehouse.names import split_name
from tablehealth.wording import did_you_mean

_SECONDS = {
    **dict.fromkeys(["s", "sec", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hour", "hours"], 3_600),
    **dict.fromkeys(["d", "day", "days"], 86_400),
    **dict.fromkeys(["w", "week", "weeks"], 604_800),
    "ms": 0.001,
}
_SPAN = r"(\d+(?:\.\d+)?) *([a-z]+) *"
_ATOM, _LABEL = r"[\w!#$%&'*+/^`{|}~=-]+", r"[A-Za-z0-9]+(?:-+[A-Za-z0-9]+)*"
EMAIL = re.compile(rf"{_ATOM}(?:\.{_ATOM})*@{_LABEL}(?:\.{_LABEL})*", re.ASCII)
_LONGEST = timedelta(days=36_500)
CRON_OF = {"hourly": "0 * * * *", "daily": "0 0 * * *"}
_SCHEDULES = ("build", "ondemand", *CRON_OF)


class Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, use_attribute_docstrings=True
    )


class KeyMistake(ValueError):
    """A mistake that involves several keys, and is shown on the line of one."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(cause)
        self.key = key


class Duration(NamedTuple):
    span: timedelta
    written: str

    def __str__(self) -> str:
        return self.written


class Tolerance(NamedTuple):
    amount: Decimal = Decimal(0)
    percent: bool = False

    def allows(self, excess: int | Fraction, of: int | Fraction) -> bool:
        if not excess:
            return True
        return excess <= Fraction(self.amount) * (Fraction(of, 100) if self.percent else 1)

    def __str__(self) -> str:
        return shown(self.amount) + "%" * self.percent


def _single(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("expected one value")
    return value


def read_duration(value: Any) -> Duration:
    text = _single(value).strip()
    parts = re.findall(_SPAN, text) if re.fullmatch(f"(?:{_SPAN})+", text) else []
    if not parts or any(unit not in _SECONDS for _, unit in parts):
        raise ValueError(f"`{text}` is not a length of time. Write it as 90s, 30m, 6h, 3d or 2w.")
    seconds = sum(float(count) * _SECONDS[unit] for count, unit in parts)
    if not 1e-6 <= seconds <= _LONGEST.total_seconds():
        raise ValueError(f"`{text}` must be more than zero and at most 100 years")
    return Duration(timedelta(seconds=seconds), text)


def _grace(value: Any) -> Duration:
    none = re.fullmatch(r"0 *[smhd]?", _single(value).strip())
    return Duration(timedelta(0), "0s") if none else read_duration(value)


def _tolerance(value: Any) -> Tolerance:
    text = _single(value).strip()
    amount = to_number(text.removesuffix("%"))
    if amount is None or amount < 0:
        raise ValueError(f"`{text}` is not a tolerance. Write a count or a percentage: 5, 0.1%.")
    return Tolerance(amount, text.endswith("%"))


def _row_tolerance(value: Any) -> Tolerance:
    tolerance = _tolerance(value)
    if tolerance.percent and tolerance.amount >= 100:
        raise ValueError(f"a check that tolerates {tolerance} could never fail")
    if not tolerance.percent and tolerance.amount != int(tolerance.amount):
        raise ValueError(f"{tolerance} is not a number of rows. For a percentage, add a `%`.")
    return tolerance


def read_bound(value: Any) -> Bound:
    bound = to_bound(_single(value))
    if bound is None:
        raise ValueError(
            f"`{value}` is not a number, a date or a time. "
            "Write it as 1000.5, 2024-01-31, 2024-01-31 18:00 or 18:00."
        )
    return bound


def _number(value: Any) -> Decimal:
    if (number := to_number(_single(value))) is None:
        raise ValueError(f"`{value}` is not a number")
    return number


def _schedule(text: str) -> str:
    if text not in _SCHEDULES:
        from cronsim import CronSim, CronSimError

        try:
            next(CronSim(text, datetime.now(UTC)))
        except CronSimError, StopIteration:
            fix = did_you_mean(text, _SCHEDULES, f"Use {', '.join(_SCHEDULES)} or a cron line.")
            raise ValueError(f"`{text}` is not a schedule. {fix}") from None
    return text


def _table(text: str) -> str:
    if not read_reference(text):
        split_name(text)
    return text


def zone_named(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(name)
    except KeyError, ValueError, OSError:
        fix = did_you_mean(name, zoneinfo.available_timezones(), "Use a name like Europe/Berlin.")
        raise ValueError(f"`{name}` is not a time zone. {fix}") from None


def _known_zone(name: str) -> str:
    zone_named(name)
    return name


def _email(text: str) -> str:
    if not EMAIL.fullmatch(text):
        raise ValueError(f"`{text}` is not an email address")
    return text


def _web_address(text: str) -> str:
    """The message doesn't quote it, because the address may be the secret."""
    text = text.strip()
    try:
        parts = urlsplit(text)
        fine = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        fine = False
    if not fine or not re.fullmatch(r"[!-~]+", text):
        raise ValueError("it is not a web address. Start it with https://, and use no spaces.")
    return text


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"`{repeated[0]}` is listed twice")
    return names


def as_list(value: Any) -> Any:
    # Taken for one name, `prod, ci` would match no target and say nothing.
    if isinstance(value, Plain) and "," in value:
        raise ValueError("write several as `[a, b]`, or put one with a comma in quotes")
    return [value] if isinstance(value, str) else value


def _json_types(*names: str) -> WithJsonSchema:
    return WithJsonSchema({"type": list(names), "items": {"type": ["string", "number"]}})


_AS_TEXT = PlainSerializer(str)

Text = Annotated[str, AfterValidator(_filled)]
Label = Annotated[str, Field(max_length=255), AfterValidator(_filled)]
Email = Annotated[str, AfterValidator(_email)]
WebAddress = Annotated[str, AfterValidator(_web_address)]
Sql = Annotated[Text, Field(title="SQL")]
Count = Annotated[int, Field(ge=0)]
Schedule = Annotated[str, AfterValidator(_schedule)]
TableText = Annotated[Text, AfterValidator(_table)]
Tags = Annotated[tuple[Text, ...], BeforeValidator(as_list), _json_types("string", "array")]
Names = Annotated[Tags, Field(min_length=1), AfterValidator(_distinct)]
Scalar = Annotated[
    str, PlainValidator(_single), WithJsonSchema({"type": ["string", "number", "boolean"]})
]
_TEXT_OR_NUMBER = WithJsonSchema({"type": ["string", "number"]})
BoundField = Annotated[Bound, PlainValidator(read_bound), _AS_TEXT, _TEXT_OR_NUMBER]
Number = Annotated[Decimal, PlainValidator(_number), _AS_TEXT, _TEXT_OR_NUMBER]
DurationField = Annotated[
    Duration, PlainValidator(read_duration), _AS_TEXT, WithJsonSchema({"type": "string"})
]
Grace = Annotated[Duration, PlainValidator(_grace), _AS_TEXT, _TEXT_OR_NUMBER]
Zone = Annotated[str, AfterValidator(_known_zone)]
AnyTolerance = Annotated[Tolerance, PlainValidator(_tolerance), _AS_TEXT, _TEXT_OR_NUMBER]
RowTolerance = Annotated[Tolerance, PlainValidator(_row_tolerance), _AS_TEXT, _TEXT_OR_NUMBER]


class Window(Model):
    """Check only recent rows."""

    column: Text
    """A date or timestamp column."""
    last: DurationField
    """How far back to look, such as `3d`."""
