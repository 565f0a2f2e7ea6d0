"""dbt's ways to name a table: `ref(...)` and `source(...)`."""

import ast
import re
from typing import NamedTuple

_CALL = re.compile(r"\s*(ref|source)\s*\(.*\)\s*", re.DOTALL)


class Reference(NamedTuple):
    name: str
    namespace: str | None = None
    """A model's package, or the source that a table belongs to."""
    version: str | None = None
    is_source: bool = False

    def __str__(self) -> str:
        version = f".v{self.version}" if self.version else ""
        return ".".join(filter(None, [self.namespace, self.name])) + version


def ref(
    first: str, second: str | None = None, /, version: object = None, v: object = None
) -> Reference:
    pinned = v if version is None else version
    name, package = (first, None) if second is None else (second, first)
    return Reference(name, package, None if pinned is None else str(pinned))


def source(namespace: str, name: str, /) -> Reference:
    return Reference(name, namespace, is_source=True)


def read_reference(written: str) -> Reference | None:
    """None if the text is no such call. Raises ValueError if it is one, but a wrong one."""
    if not (call := _CALL.fullmatch(written)):
        return None
    try:
        parsed = ast.parse(written.strip(), mode="eval").body
        if isinstance(parsed, ast.Call) and isinstance(parsed.func, ast.Name):
            names = [str(ast.literal_eval(each)) for each in parsed.args]
            keys = {str(each.arg): ast.literal_eval(each.value) for each in parsed.keywords}
            return ref(*names, **keys) if call[1] == "ref" else source(*names, **keys)
    except SyntaxError, TypeError, ValueError, MemoryError, RecursionError:  # Too deeply nested.
        pass
    raise ValueError("write it as `ref('model')` or `source('source', 'table')`, with the quotes")
