"""Find macros in files without compiling them.

Each is compiled alone when it is first called. So a run pays only for the macros that it uses,
and dbt's own tags elsewhere in the same file do no harm.
"""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from tablehealth.errors import Location
from tablehealth.warehouse.adapter import Adapter

_MACRO_OR_COMMENT = re.compile(
    r"\{#.*?(?:#\}|\Z)|\{%[-+]?\s*macro\s+(\w+).*?(?:\{%[-+]?\s*endmacro\s*[-+]?%\}|\Z)", re.DOTALL
)


class MacroSource(NamedTuple):
    name: str
    text: str
    at: Location


def macros_in(text: str, file: str) -> Iterator[MacroSource]:
    line, start = 1, 0
    for match in _MACRO_OR_COMMENT.finditer(text):
        if match[1]:
            line, start = line + text.count("\n", start, match.start()), match.start()
            yield MacroSource(match[1], match[0], Location(file, line))


def built_in_macros(adapter: Adapter) -> dict[str, MacroSource]:
    """The defaults, replaced by the warehouse's own where its SQL differs."""
    found: dict[str, MacroSource] = {}
    for package, folder in ("tablehealth_macros", "default"), (adapter.macro_package, adapter.type):
        for file in sorted(Path(import_module(package).__path__[0], folder).glob("*.sql")):
            macros = macros_in(file.read_text(encoding="utf-8"), f"{folder}/{file.name}")
            found |= {macro.name: macro for macro in macros}
    return found
