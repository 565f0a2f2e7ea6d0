"""Read YAML so that every value keeps its line and its text as typed, and nothing is dropped."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from tablehealth.checks.base import SQL_KEYS
from tablehealth.checks.scalars import Plain
from tablehealth.config.folded_sql import ending_comments, may_fold_a_comment
from tablehealth.errors import ConfigError, LimitError, Location, Problem

MOST_BYTES = 32 << 20
# These, and MOST_BYTES too, hold with every alias expanded.
MOST_DEPTH = 64
MOST_VALUES = 1_000_000

_NULLS = {"", "~", "null", "Null", "NULL"}
LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_CURLY_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e"
_PROSE_KEYS = {"name", "reason"}  # Only people read these, so any quotes will do.
_QUOTE_JINJA = """Put Jinja in quotes, as in `port: "{{ env_var('PORT') }}"`."""
_FIXES = {
    "unknown escape": "Use single quotes, in which a backslash is only a backslash.",
    "hexdecimal": "Use single quotes, in which a backslash is only a backslash.",
    "mapping values": "Check the indentation, and put text that holds `: ` in quotes.",
}


class Mapping(dict[str, Any]):
    __slots__ = ("at", "blank", "lines")

    def __init__(self, at: Location) -> None:
        self.at = at
        self.lines: dict[str, int] = {}
        self.blank: set[str] = set()  # Keys with nothing after the colon.

    def locate(self, *path: str | int) -> Location:
        """The line of a nested key, or of the nearest thing around it that is there."""
        line = self.at.line
        node: Any = self
        for step in path:
            if not isinstance(node, Mapping | List) or step not in node.lines:
                break
            line, node = node.lines[step], node[step]  # type: ignore[index]
        return Location(self.at.file, line)


class List(list[Any]):
    __slots__ = ("lines",)

    def __init__(self) -> None:
        self.lines: dict[int, int] = {}


def read_bytes(path: Path, label: str) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)  # A pipe has no size to ask for.
    except OSError as error:
        raise ConfigError(f"can't read the file: {error.strerror}", at=Location(label)) from None
    if len(content) > MOST_BYTES:
        raise LimitError(f"the file is over {MOST_BYTES >> 20} MB", at=Location(label))
    return content


def decoded(content: bytes) -> tuple[str, str]:
    """The text, with its byte order mark, and the encoding that YAML reads it in."""
    encoding = yaml.reader.Reader(content).encoding or "utf-8"
    return content.decode(encoding), encoding


def read_mapping(content: bytes, label: str, problems: list[Problem]) -> Mapping:
    """Mistakes that leave the rest readable go to `problems`. No message quotes a value."""
    try:
        documents = _Reader(content, label, problems).documents()
    except yaml.YAMLError as error:
        raise syntax_error(error, content, label) from None
    if len(documents) > 1:
        fix = "Remove the `---` in the middle, or split the file."
        raise ConfigError("the file holds more than one YAML document", fix, documents[1][0])
    at, root = documents[0] if documents else (None, Mapping(Location(label, 1)))
    if not isinstance(root, Mapping):
        raise ConfigError("expected keys with values, as in `key: value`", at=at)
    return root


def read_strictly(content: bytes, label: str) -> Mapping:
    problems: list[Problem] = []
    mapping = read_mapping(content, label, problems)
    if problems:
        raise ConfigError.of(problems)
    return mapping


def syntax_error(error: yaml.YAMLError, content: bytes, label: str) -> ConfigError:
    if isinstance(error, yaml.reader.ReaderError):
        at = Location(label, content.count(b"\n", 0, error.position) + 1)
        return ConfigError(f"the file is not UTF-8 text: {error.reason}", "Save it as UTF-8.", at)
    assert isinstance(error, yaml.MarkedYAMLError)
    assert error.problem_mark
    cause = " ".join(filter(None, [error.context, error.problem]))
    # What was left open is noticed only further down.
    left_open = re.search("flow|quoted scalar|simple key", error.context or "")
    line = ((left_open and error.context_mark) or error.problem_mark).line
    text = b"".join(content.splitlines()[line : line + 1])
    fix = next((fix for words, fix in _FIXES.items() if words in cause), "")
    if b"\t" in text:
        fix = "Indent with spaces, not tabs."
    elif text.startswith((b"<<<<<<<", b"```")):
        fix = "Remove this line, which a merge or a copy from Markdown left behind."
    elif text.startswith(BOM_UTF8) and line:
        fix = "The line starts with a byte order mark, as where two files were joined. Remove it."
    elif b":\xc2\xa0" in content or b"\n\xc2\xa0" in content:
        fix = "The file holds no-break spaces, as text from a web page does. Use ordinary ones."
    elif re.search(rb"[-:]\s+\{\{", text):
        fix = _QUOTE_JINJA
    fix = fix or "Check the indentation, and put text with special characters in quotes."
    return ConfigError(f"not valid YAML: {cause}", fix, Location(label, line + 1))


class _Anchored(NamedTuple):
    event: Any
    value: Any
    values: int
    characters: int
    levels: int


class _Reader:
    def __init__(self, content: bytes, label: str, problems: list[Problem]) -> None:
        self._next = yaml.CBaseLoader(content).get_event
        self._content, self._label, self._problems = content, label, problems
        self._anchors: dict[str, _Anchored] = {}
        self._values = self._characters = self._deepest = 0

    def documents(self) -> Sequence[tuple[Location, Any]]:
        found = []
        for event in self._until(yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event, 0)) is not None:
                found.append((self._at(event), value))
        return found

    def _until(self, end: type) -> Iterator[Any]:
        while type(event := self._next()) is not end:
            yield event

    def _at(self, event: Any) -> Location:
        return Location(self._label, event.start_mark.line + 1)

    def _value(self, event: Any, depth: int) -> Any:
        if type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        if not event.anchor:
            return self._written(event, depth)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth
        value = self._written(event, depth)
        size = self._values - values, self._characters - characters, self._deepest - depth
        self._anchors[event.anchor] = _Anchored(event, value, *size)
        self._deepest = max(self._deepest, deepest)
        return value

    def _written(self, event: Any, depth: int) -> Any:
        if event.tag and not event.tag.startswith("tag:yaml.org"):
            fix = "Put text that starts with `!` in quotes."
            raise ConfigError("YAML tags are not supported", fix, self._at(event))
        if type(event) is yaml.ScalarEvent:
            self._count(event, 1, len(event.value), depth)
            return self._scalar(event)
        self._count(event, 1, 0, depth + 1)
        if type(event) is yaml.MappingStartEvent:
            return self._mapping(event, depth + 1)
        items = List()
        for each in self._until(yaml.SequenceEndEvent):
            items.lines[len(items)] = each.start_mark.line + 1
            items.append(item := self._value(each, depth + 1))
            self._refuse_curly_quotes(item, each)
            if type(item) is Plain and " - " in item:
                self._refuse_swallowed_items(each)
        return items

    def _scalar(self, event: Any) -> str | None:
        text: str = event.value
        if event.style or event.tag == "tag:yaml.org,2002:str":
            if "\0" in text:
                raise ConfigError("text can't hold a NUL character", at=self._at(event))
            return text
        return None if text in _NULLS else Plain(text)

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            fix = "Put text that starts with `*` in quotes."
            raise ConfigError("an alias has no anchor before it", fix, self._at(event))
        _, value, values, characters, levels = self._anchors[event.anchor]
        self._count(event, values, characters, depth + levels)
        return value

    def _original(self, event: Any) -> Any:
        is_alias = type(event) is yaml.AliasEvent
        return self._anchors[event.anchor].event if is_alias else event

    def _count(self, event: Any, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        if depth > self._deepest:
            self._deepest = depth
            if depth > MOST_DEPTH:
                raise LimitError(f"nested more than {MOST_DEPTH} levels deep", at=self._at(event))
        if self._values > MOST_VALUES or self._characters > MOST_BYTES:
            subject = "aliases expand to" if type(event) is yaml.AliasEvent else "the file has"
            many = self._values > MOST_VALUES
            amount = f"{MOST_VALUES:,} values" if many else f"{MOST_BYTES >> 20} MB"
            raise LimitError(f"{subject} over {amount}", at=self._at(event))

    @cached_property
    def _lines(self) -> list[str]:
        return LINE_BREAK.split(decoded(self._content)[0].removeprefix("\ufeff"))

    def _as_typed(self, scalar: Any) -> list[str]:
        start, end = scalar.start_mark, scalar.end_mark
        lines = self._lines[start.line : end.line + 1]
        if len(lines) > end.line - start.line:
            lines[-1] = lines[-1][: end.column]
        return [lines[0][start.column :], *lines[1:]]

    def _refuse_curly_quotes(self, value: Any, event: Any) -> None:
        if type(value) is Plain and value[0] in _CURLY_QUOTES and value[-1] in _CURLY_QUOTES:
            cause = "the value is in curly quotes, which YAML takes as part of it"
            fix = "Use straight ones, in their place or around them."
            self._problems.append(Problem(cause, fix, self._at(event)))

    def _refuse_swallowed_items(self, item: Any) -> None:
        if any(line.lstrip().startswith("- ") for line in self._as_typed(item)[1:]):
            cause = "the next item is indented further, so YAML joins it to this one"
            self._problems.append(Problem(cause, "Line up the dashes.", self._at(item)))

    def _mapping(self, start: Any, depth: int) -> Mapping:
        mapping, merged = Mapping(self._at(start)), []
        for event in self._until(yaml.MappingEndEvent):
            line = event.start_mark.line + 1
            if type(event) is not yaml.ScalarEvent:
                raise ConfigError("a value starts with `{` or `[`", _QUOTE_JINJA, self._at(event))
            key, following = event.value, self._next()
            value = self._value(following, depth)
            if key not in _PROSE_KEYS:
                self._refuse_curly_quotes(value, following)
            if key in SQL_KEYS and may_fold_a_comment(sql := self._original(following)):
                value = ending_comments(self._as_typed(sql), sql.style)
            if key == "<<" and not event.style:
                merged += value if isinstance(value, list) else [value]
            elif key in mapping:
                cause = f"`{key}` is given twice; it is also on line {mapping.lines[key]}"
                self._problems.append(Problem(cause, "Merge the two.", self._at(event)))
            else:
                mapping[key], mapping.lines[key] = value, line
                if value is None and getattr(following, "value", None) == "":
                    mapping.blank.add(key)
        for other in merged:
            if not isinstance(other, Mapping):
                raise ConfigError("`<<` merges only keys with values", at=mapping.at)
            for key in [key for key in other if key not in mapping]:
                mapping[key], mapping.lines[key] = other[key], other.lines[key]
                mapping.blank |= other.blank & {key}
        return mapping
