"""Change one thing in a YAML file, and leave every other byte as it is.

Loading and dumping would keep the comments at best, and not the indents, quotes and line ends.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import yaml

from tablehealth.checks.scalars import Plain, native
from tablehealth.config.yaml_file import LINE_BREAK, decoded
from tablehealth.errors import ConfigError, Location

Position = Sequence[str | int]

_COMMENT = "#[^\r\n\x85\u2028\u2029]*"
_COMMA = re.compile(rf"(?:\s|{_COMMENT})*+,")
_DASH = re.compile(rf"(?:\s|!\S*|{_COMMENT})*+-")
_BLOCK_HEADER = re.compile(rf"[|>][-+\d]*(?P<comment> +{_COMMENT})?")
_BARE = re.compile(r"-?\w(?:[\w .%+/@()'-]*[\w.%)])?")


def flow(value: Any) -> str:
    """A value on one line, so that it is read back as the same."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{flow(key)}: {flow(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(flow, value)) + "]"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    text = str(value)
    stays_text = type(native(Plain(text))) is str
    if _BARE.fullmatch(text) and text.lower() != "null" and (stays_text or type(value) is not str):
        return text
    if text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return yaml.dump(text, default_style='"', width=1 << 30, allow_unicode=True).rstrip()


@dataclass
class _Node:
    start: int
    end: int
    text: str | None
    """Of a scalar."""
    shared: bool
    """An anchor or an alias, whose change would reach further."""
    inline: bool = False
    is_alias: bool = False
    is_block_text: bool = False
    children: list[_Node] = field(default_factory=list)
    """A mapping's keys and values in turn."""

    def pair(self, key: str) -> tuple[_Node, _Node] | None:
        pairs = zip(self.children[::2], self.children[1::2], strict=True)
        return next((pair for pair in pairs if pair[0].text == key), None)

    def all(self) -> Iterator[_Node]:
        yield self
        for child in self.children:
            yield from child.all()


class YamlText:
    def __init__(self, content: bytes, label: str) -> None:
        whole, self._encoding = decoded(content)
        self._label, self._text = label, whole.removeprefix("\ufeff")
        self._mark = whole[: len(whole) - len(self._text)]
        self._newline = next((each for each in ("\r\n", "\n", "\r") if each in whole), "\n")

    def __bytes__(self) -> bytes:
        return (self._mark + self._text).encode(self._encoding)

    def append(self, position: Position, key: str, item: Mapping[str, Any]) -> int:
        """Add to the list under a mapping's key, and return the item's place in it."""
        parent = self._find(position)
        name, items = parent.pair(key) or (None, None)
        if not name and parent.pair("<<"):
            raise self._shared(parent)
        if items and items.text is None:
            items = self._find([*position, key])
            self._extend(items, flow(item), _block([item]), self._dash(items))
            return len(items.children)
        if parent.inline:
            self.set(position, key, [item])
        elif name and items:  # The key has no value.
            self._splice(self._text.index(":", name.end) + 1, items.end, "")
            self._add_lines(name.end, _block([item]), self._column(name.start) + 2)
        else:
            self._extend(
                parent,
                "",
                _block({key: [item]}),
                parent.children[0].start if parent.children else 0,
            )
        return 0

    def set(self, position: Position, key: str, value: Any) -> None:
        mapping, pair = self._find(position), f"{key}: {flow(value)}"
        if not (found := mapping.pair(key)):
            return self._extend(mapping, pair, [pair], mapping.children[0].start)
        name, old = found
        self._refuse_anchors(name, old)
        is_block_list = old.children and not old.inline and _DASH.match(self._text, old.start)
        if is_block_list and isinstance(value, list | tuple) and value:
            return self._set_items(name, old, value)
        if self._has_comments(name, old):
            raise self._refusal(name, f"the comments inside `{key}` would be lost")
        comment = self._header(old)["comment"] if old.is_block_text else None
        return self._splice(name.start, old.end, pair + (comment or ""))

    def remove(self, position: Position, key: str) -> None:
        """Of the comments, only those on the key's own lines go with it."""
        mapping = self._find(position)
        if not (found := mapping.pair(key)):
            raise self._shared(mapping)
        name, value = found
        self._refuse_anchors(name, value)
        place, text = mapping.children.index(name), self._text
        before, after = mapping.children[:place], mapping.children[place + 2 :]
        if not (before or after):
            raise self._refusal(name, f"`{key}` is the only key")
        line_start, line_end = name.start - self._column(name.start), self._line_end(value.end)
        starts_line = not text[line_start : name.start].strip()
        if mapping.inline:
            self._remove_inline(name, value, before, after)
        elif starts_line:
            self._remove_lines(line_start, line_end)
        elif "#" in text[line_end : after[0].start]:  # The item's dash stays, on its own.
            self._splice(len(text[: name.start].rstrip(" ")), line_end, "")
        else:
            self._splice(name.start, after[0].start, "")

    def _remove_inline(
        self, name: _Node, value: _Node, before: list[_Node], after: list[_Node]
    ) -> None:
        if after and "#" not in self._text[value.end : after[0].start]:
            return self._splice(name.start, after[0].start, "")
        if before and not LINE_BREAK.search(self._text, before[-1].end, name.start):
            return self._splice(before[-1].end, value.end, "")
        if comma := _COMMA.match(self._text, value.end):
            self._splice(comma.end() - 1, comma.end(), "")
        self._splice(name.start, value.end, "")
        start, end = name.start - self._column(name.start), self._line_end(name.start)
        if not self._text[start:end].partition("#")[0].strip():
            self._remove_lines(start, end)
        return None

    def _remove_lines(self, start: int, end: int) -> None:
        found = LINE_BREAK.match(self._text, end)
        self._splice(start, found.end() if found else end, "")

    def _set_items(self, name: _Node, old: _Node, values: Sequence[Any]) -> None:
        """An item that stays keeps its line, and the comments above and beside it."""
        ends = [self._line_end(each.end) for each in (name, *old.children)]
        kept = {
            flow(each.text)
            if self._text[each.start] in "'\""
            else self._text[each.start : each.end]: self._text[start:end]
            for each, (start, end) in zip(old.children, pairwise(ends), strict=True)
        }
        dash = f"{self._newline}{' ' * self._column(self._dash(old))}- "
        lines = (kept.pop(each, dash + each) for each in map(flow, values))
        self._splice(ends[0], ends[-1], "".join(lines))

    def _has_comments(self, name: _Node, value: _Node) -> bool:
        """Between a key and the end of its value, which for a block is the end of a line."""
        leaves = [name, *(each for each in value.all() if not each.children)]
        end = self._line_end(value.end) if value.children and not value.inline else value.end
        starts = [*(each.start for each in leaves[1:]), end]
        return any("#" in self._text[a.end : b] for a, b in zip(leaves, starts, strict=True))

    def _extend(self, node: _Node, inline: str, lines: list[str], aligned_with: int) -> None:
        if not node.inline:
            self._add_lines(node.end, lines, self._column(aligned_with))
        elif node.children:
            self._splice(node.children[-1].end, node.children[-1].end, f", {inline}")
        else:
            self._splice(node.end - 1, node.end - 1, inline)

    def _add_lines(self, after: int, lines: list[str], indent: int) -> None:
        if self._line_end(after) == len(self._text):
            self._keep_last_text()
            after = len(self._text)
        end = self._line_end(after)
        added = "".join(self._newline + " " * indent + line for line in lines)
        self._splice(end, end, added if self._text else added.lstrip() + self._newline)

    def _keep_last_text(self) -> None:
        """A block of text that ends the file would gain the line break that is put after it."""
        *_, last = self._root().all()
        if last.is_block_text and not (last.text or "").endswith("\n"):
            header = self._header(last)
            marks = header[0].split()[0]
            self._splice(
                header.start(), header.start() + len(marks), re.sub("[-+]", "", marks) + "-"
            )

    def _header(self, block: _Node) -> re.Match[str]:
        found = _BLOCK_HEADER.search(self._text, block.start)
        assert found
        return found

    def _dash(self, items: _Node) -> int:
        found = _DASH.match(self._text, items.start)
        return found.end() - 1 if found else items.start

    def _splice(self, start: int, end: int, text: str) -> None:
        self._text = self._text[:start] + text + self._text[end:]

    def _line_end(self, offset: int) -> int:
        found = LINE_BREAK.search(self._text, offset)
        return found.start() if found else len(self._text)

    def _column(self, offset: int) -> int:
        return len(LINE_BREAK.split(self._text[max(0, offset - 500) : offset])[-1])

    def _find(self, position: Position) -> _Node:
        node = self._root()
        for step in position:
            pair = node.pair(step) if isinstance(step, str) else (node, node.children[step])
            if not pair or pair[1].shared:
                raise self._shared(node)
            node = pair[1]
        return node

    def _shared(self, node: _Node) -> ConfigError:
        return self._refusal(node, "this part is shared through a YAML anchor")

    def _refusal(self, node: _Node, cause: str) -> ConfigError:
        at = Location(self._label, len(LINE_BREAK.findall(self._text, 0, node.start)) + 1)
        return ConfigError(cause, "Change it by hand.", at)

    def _refuse_anchors(self, *nodes: _Node) -> None:
        for each in (inner for node in nodes for inner in node.all()):
            if each.shared and not each.is_alias:
                raise self._shared(each)

    def _root(self) -> _Node:
        starts = [0, *(each.end() for each in LINE_BREAK.finditer(self._text)), len(self._text)]
        end = len(self._text.rstrip())
        open_nodes = [_Node(0, end, None, False)]
        event: Any
        for event in yaml.parse(self._text, yaml.CBaseLoader):
            first, last = (starts[m.line] + m.column for m in (event.start_mark, event.end_mark))
            if isinstance(event, yaml.CollectionEndEvent):
                node = open_nodes.pop()
                node.end = last if node.inline else node.children[-1].end
            elif isinstance(event, yaml.NodeEvent):
                written = self._text[first:last]
                is_block_text = getattr(event, "style", None) in ("|", ">")
                # A block of text takes in the blank lines after it, and with `+` they are its own.
                if is_block_text and getattr(event, "value", "").endswith("\n\n"):
                    last = first + len(written.rstrip(" ").removesuffix(self._newline))
                else:
                    last = first + len(written.rstrip())
                inline = bool(getattr(event, "flow_style", False))
                node = _Node(first, last, getattr(event, "value", None), bool(event.anchor), inline)
                node.is_alias = isinstance(event, yaml.AliasEvent)
                node.is_block_text = is_block_text
                open_nodes[-1].children.append(node)
                open_nodes += [node] * isinstance(event, yaml.CollectionStartEvent)
        return next(
            (each for each in open_nodes[0].children if each.text is None),
            _Node(0, end, None, False),
        )


def _block(value: Mapping[str, Any] | list[Mapping[str, Any]]) -> list[str]:
    if isinstance(value, list):
        return [
            ("  " if n else "- ") + line for each in value for n, line in enumerate(_block(each))
        ]
    lines = []
    for key, each in value.items():
        nested = key in ("tables", "checks") and _is_list_of_mappings(each)
        lines += (
            [f"{key}:", *(f"  {line}" for line in _block(each))]
            if nested
            else [f"{key}: {flow(each)}"]
        )
    return lines


def _is_list_of_mappings(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, Mapping) for each in value or [None])
