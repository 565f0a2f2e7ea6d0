"""Call macros, and collect the metrics that they ask for."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from jinja2 import TemplateSyntaxError
from jinja2.runtime import Macro

from tablehealth.checks.bounds import Bounds
from tablehealth.checks.macro_files import MacroSource, built_in_macros
from tablehealth.checks.measures import Count
from tablehealth.checks.references import ref, source
from tablehealth.checks.templates import Templates
from tablehealth.errors import ConfigError
from tablehealth.warehouse.adapter import Adapter

if TYPE_CHECKING:
    from tablehealth.checks.subject import Subject


@dataclass
class Request:
    """What one call of a check's macro asked for."""

    subject: Subject
    aggregates: dict[str, str] = field(default_factory=dict)
    bounds: dict[str, Bounds] = field(default_factory=dict)
    conditions: list[str] = field(default_factory=list)
    queries: dict[str, tuple[str, str]] = field(default_factory=dict)
    output: str = ""
    used_this: bool = False
    filters_this: bool = False

    @property
    def condition(self) -> str:
        return " or ".join(self.conditions)


_request: ContextVar[Request] = ContextVar("request")


class _This:
    """The checked table. In a query it has only the rows that `where` and `window` select."""

    def __str__(self) -> str:
        request = _request.get()
        request.used_this = True
        subject = request.subject
        return SELECTED_ROWS if request.filters_this and subject.filtered else subject.relation.sql

    @property
    def database(self) -> str:
        return _request.get().subject.relation.path[0]

    @property
    def schema(self) -> str:
        return _request.get().subject.relation.path[1]

    @property
    def name(self) -> str:
        return _request.get().subject.relation.path[2]

    identifier = name


SELECTED_ROWS = "th_selected"


def _sql(text: Any) -> str:
    if text is None or isinstance(text, int | float):  # Jinja has already decided, for all rows.
        fix = """Build SQL as text, as in `column ~ " is null"`."""
        raise ConfigError(f"the macro passes the Jinja value `{text}` where SQL is expected", fix)
    return str(text).strip()


def _metric(name: str, aggregate: str, min: Any = None, max: Any = None) -> str:
    request = _request.get()
    if name in request.aggregates:
        raise ConfigError(f"the macro asks twice for the metric `{name}`")
    request.aggregates[name] = aggregate if isinstance(aggregate, Count) else _sql(aggregate)
    if min is not None or max is not None:
        request.bounds[name] = Bounds(min, max)
    return ""


def _fails_when(condition: str) -> str:
    _request.get().conditions.append(_sql(condition))
    return ""


def _metric_over(query: str, name: str, aggregate: str) -> str:
    _request.get().queries[name] = query, aggregate
    return ""


def count_if(condition: str) -> Count:
    return Count(f"case when {_sql(condition)} then 1 end")


_FUNCTIONS: dict[str, Any] = {
    "metric": _metric,
    "fails_when": _fails_when,
    "metric_over": _metric_over,
    "count_if": count_if,
    "count_of": lambda argument="*", distinct=False: Count(_sql(argument), distinct),
    "literal": lambda value: _request.get().subject.adapter.literal(value),
    "column_named": lambda name: _request.get().subject.relation.column(name),
    "ref": lambda *names, **keys: _request.get().subject.context.ref(ref(*names, **keys)),
    "source": lambda *names: _request.get().subject.context.ref(source(*names)),
    "this": _This(),
}


class Macros:
    def __init__(
        self, templates: Templates, adapter: Adapter, own: Mapping[str, Sequence[MacroSource]]
    ) -> None:
        """`own` are the project's macros. They can't replace a built-in name."""
        self._templates = templates
        self._built_in = built_in_macros(adapter)
        self._sources = {**own, **{name: [each] for name, each in self._built_in.items()}}
        self._compiled: dict[str, Macro] = {}
        names = templates.jinja.globals
        names.update(_FUNCTIONS)
        names.update({n: partial(self._call, n) for n in self._sources if n not in names})

    def ask(self, name: str, subject: Subject, /, **arguments: Any) -> Request:
        return self._collect(Request(subject), partial(self._call, name, **arguments))

    def ask_users(self, name: str, subject: Subject, arguments: Mapping[str, Any]) -> Request:
        request = Request(subject, filters_this=True)
        return self._collect(request, partial(self._call, name, **arguments))

    def render(self, text: str, subject: Subject, *, filters_this: bool = False) -> Request:
        request = Request(subject, filters_this=filters_this)
        return self._collect(request, partial(self._templates.render, text))

    def macro(self, name: str) -> Macro:
        if name not in self._compiled:
            written, *others = self._sources[name]
            if others:
                raise ConfigError(f"the macro `{name}` is also in {written.at}", at=others[0].at)
            jinja = self._templates.trusted if name in self._built_in else self._templates.jinja
            try:
                module = jinja.from_string(written.text).module
            except TemplateSyntaxError as error:
                at = written.at._replace(line=written.at.line + error.lineno - 1)
                raise ConfigError(f"the Jinja is not valid: {error.message}", at=at) from None
            self._compiled[name] = vars(module).get(name) or _private(written)
        return self._compiled[name]

    def _call(self, name: str, /, *args: Any, **kwargs: Any) -> str:
        return self.macro(name)(*args, **kwargs).strip()

    def _collect(self, request: Request, produce: Callable[[], str]) -> Request:
        token = _request.set(request)
        try:
            request.output = self._templates.run(produce)
        finally:
            _request.reset(token)
        return request


def _private(written: MacroSource) -> Macro:
    raise ConfigError(f"the macro `{written.name}` can't start with an underscore", at=written.at)
