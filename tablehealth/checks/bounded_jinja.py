"""Jinja that gives up on a runaway loop or product before it takes the machine's time or memory."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextvars import ContextVar
from functools import wraps
from typing import Any

from jinja2 import nodes
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from tablehealth.errors import LimitError

MOST_STEPS = 500_000  # Turns of a loop and calls, for one value or one check.
MOST_CHARACTERS = 10_000_000
_CHARACTERS_PER_STEP = 500  # So that many large values run out too.
_CHARACTERS_PER_ITEM = 20
_MOST_BITS = 10_000
_TAKING_A_WIDTH = {"batch", "center", "expandtabs", "indent", "ljust", "rjust", "slice", "zfill"}
_GROWING_FILTERS = ("batch", "center", "format", "indent", "join", "replace", "slice", "string")

_steps_left: ContextVar[list[int] | None] = ContextVar("steps_left", default=None)


def within_limits[T](produce: Callable[[], T]) -> T:
    """What is rendered inside shares one allowance."""
    token = _steps_left.set(_steps_left.get() or [MOST_STEPS])
    try:
        return produce()
    finally:
        _steps_left.reset(token)


def sized[T](value: T) -> T:
    _require_room(len(value) if isinstance(value, str) else _size(value))
    return value


class BoundedJinja(SandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        del self.globals["lipsum"]
        self.filters |= {name: _bounded(name, self.filters[name]) for name in _GROWING_FILTERS}
        self.filters |= {"_counted": _counted, "_sized": sized}

    def call(self, context: Context, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        _require_room(0, steps=1)
        if isinstance(owner := getattr(callee, "__self__", None), str | list):
            _foresee(callee.__name__, owner, args)
        result = super().call(context, callee, *args, **kwargs)
        return sized(result) if isinstance(result, str) else result

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length()
            if (bits * right if operator == "**" else bits + right.bit_length()) > _MOST_BITS:
                raise LimitError(f"the Jinja makes a number of over {_MOST_BITS:,} bits")
        elif operator == "*":
            for value, times in (left, right), (right, left):
                if isinstance(value, Sized) and isinstance(times, int):
                    _require_room(_size(value) * times)
        return sized(super().call_binop(context, operator, left, right))

    @staticmethod
    def concat(pieces: Iterable[str]) -> str:
        pieces = list(pieces)
        _require_room(sum(map(len, pieces)))
        return "".join(pieces)

    def _generate(self, source: nodes.Template, *args: Any, **kwargs: Any) -> str:
        metered = _Metering().visit(source)
        metered.set_environment(self)
        return super()._generate(metered, *args, **kwargs)


class _Metering(NodeTransformer):
    """Jinja has no hook for a loop or for `~`."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        node.iter = _filtered(node.iter, "_counted")
        return self.generic_visit(node)

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        node.nodes = [_filtered(each, "_sized") for each in node.nodes]
        return self.generic_visit(node)


def _filtered(node: nodes.Node, name: str) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


def _counted(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        _require_room(0, steps=1)
        yield item


def _bounded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    first = int(hasattr(function, "jinja_pass_arg"))  # Jinja's own argument comes before.

    @wraps(function)
    def bounded(*args: Any, **kwargs: Any) -> Any:
        _foresee(name, sized(args[first]), (*args[first + 1 :], *kwargs.values()))
        return sized(function(*args, **kwargs))

    return bounded


def _foresee(name: str, subject: Any, args: tuple[Any, ...]) -> None:
    """Refuse what would be too large, before a method or a filter makes it."""
    match name, subject, args:
        case _, _, (int(width), *_) if name in _TAKING_A_WIDTH:
            _require_room(width)
        case "replace", str(), (str(old), str(new), *_):
            _require_room(len(subject) + subject.count(old) * len(new))
        case "extend", list(), (list(more),):
            _require_room((len(subject) + len(more)) * _CHARACTERS_PER_ITEM, steps=0)
        case ("join", str(glue), (Sized() as items,)) | ("join", Sized() as items, (str(glue), *_)):
            _require_room(_size(items) + len(items) * len(glue))
        case "format", _, _:
            sized(args)


def _size(value: Any) -> int:
    """About as long as it would print. A list may hold one list many times, so this stops early."""
    size, left = 0, [value]
    while left and size <= MOST_CHARACTERS:
        item = left.pop()
        if isinstance(item, str):
            size += len(item)
        elif isinstance(item, list | tuple | dict):
            size += len(item) * _CHARACTERS_PER_ITEM
            left += item.values() if isinstance(item, dict) else item
    return size


def _require_room(characters: int, steps: int | None = None) -> None:
    if characters > MOST_CHARACTERS:
        raise LimitError(f"the Jinja makes over {MOST_CHARACTERS:,} characters")
    if left := _steps_left.get():
        left[0] -= max(characters, 0) // _CHARACTERS_PER_STEP if steps is None else steps
        if left[0] < 0:
            raise LimitError(f"the Jinja takes over {MOST_STEPS:,} steps", "Does a loop run away?")
