"""Jinja as every file of a project gets it: sandboxed, with undefined names as errors."""

import ast
import re
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any

from jinja2 import Environment, StrictUndefined, TemplateSyntaxError, UndefinedError

from tablehealth.checks.bounded_jinja import BoundedJinja, sized, within_limits
from tablehealth.errors import ConfigError, LimitError, TablehealthError
from tablehealth.wording import did_you_mean

SECRET_PREFIX = "DBT_ENV_SECRET"
_REQUIRED: Any = object()
_OPTIONS: dict[str, Any] = {
    "undefined": StrictUndefined,
    "keep_trailing_newline": True,
    "extensions": ["jinja2.ext.do"],
}


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def _something(value: Any) -> Any:
    if value is None:  # It would print as `None`, and a filter on that selects no rows.
        raise ConfigError("the Jinja prints something that has no value", "Is a variable blank?")
    return value


def _as_native(value: Any) -> Any:
    structured = isinstance(value, str) and value.lstrip().startswith(("[", "{"))
    return ast.literal_eval(value) if structured else value


class Templates:
    def __init__(
        self,
        environ: Mapping[str, str],
        variables: Mapping[str, Any],
        on_secret: Callable[[str], object] | None = None,
    ) -> None:
        """Secret environment variables are refused unless `on_secret` is there to note them."""
        self._environ, self._variables, self._on_secret = environ, variables, on_secret
        self.jinja = BoundedJinja(finalize=lambda value: sized(_something(value)), **_OPTIONS)
        self.jinja.globals.update(env_var=self._env_var, var=self._var)
        # dbt needs these casts. Here each key's own type reads the text.
        for cast in ("as_number", "as_bool", "as_text"):
            self.jinja.filters[cast] = lambda value: value
        self.jinja.filters["as_native"] = _as_native
        self._compile = lru_cache(maxsize=1024)(self.jinja.from_string)

    @cached_property
    def trusted(self) -> Environment:
        """For the built-in macros, which every check calls: no sandbox and no limits to pay for."""
        plain = Environment(finalize=_something, **_OPTIONS)
        plain.globals = self.jinja.globals
        return plain

    def render(self, text: str, **names: Any) -> str:
        if not is_template(text):
            return text
        return self.run(lambda: self._compile(text).render(names))

    def evaluate(self, text: str) -> Any:
        """Like `render`, but a lone expression may also give a list or a mapping."""
        printed = self.render(text)
        lone = re.fullmatch(r"\s*\{\{((?:(?!\}\}).)*)\}\}\s*", text, re.DOTALL)
        if lone and printed.lstrip().startswith(("[", "{")):
            return self.run(lambda: self.jinja.compile_expression(lone[1].strip("-+"))())
        return printed

    def run[T](self, produce: Callable[[], T]) -> T:
        """A template can raise anything, and none of it should end in a traceback."""
        try:
            return within_limits(produce)
        except Exception as error:
            raise self._explain(error) from None

    def _explain(self, error: Exception) -> TablehealthError:
        if isinstance(error, TablehealthError):
            return error
        if isinstance(error, TemplateSyntaxError):
            return ConfigError(f"the Jinja is not valid: {error.message}")
        if isinstance(error, RecursionError):
            return LimitError("the Jinja nests too deeply", "Does a macro or a `var` use itself?")
        if isinstance(error, UndefinedError) and str(error).endswith("' is undefined"):
            name = str(error).split("'")[1]
            fix = did_you_mean(name, self.jinja.globals)
            if name in ("this", "ref", "source"):
                fix = "It works only in SQL. Here, write it without the braces."
            return ConfigError(f"the Jinja uses `{name}`, which is not defined", fix)
        return ConfigError(f"the Jinja failed: {str(error) or type(error).__name__}")

    def _env_var(self, name: str, default: Any = _REQUIRED) -> Any:
        secret = name.startswith(SECRET_PREFIX)
        if secret and not self._on_secret:
            cause = f"`{name}` is a secret, and what a check says is shown and recorded"
            raise ConfigError(cause, "Use it only in profiles.yml.")
        if name in self._environ:
            if re.search("[\ud800-\udfff]", self._environ[name]):
                raise MissingVariableError(f"the environment variable `{name}` is not UTF-8 text")
            if secret and self._on_secret:
                self._on_secret(self._environ[name])
            return self._environ[name]
        if default is _REQUIRED:
            fix = did_you_mean(name, self._environ, "Set it, or give `env_var` a default.")
            raise MissingVariableError(f"the environment variable `{name}` is not set", fix)
        return default

    def _var(self, name: str, default: Any = _REQUIRED) -> Any:
        if name in self._variables:
            value = self._variables[name]
            return self.render(value) if isinstance(value, str) else value
        if default is _REQUIRED:
            fix = did_you_mean(name, self._variables, "Set it under `vars`, or with `--vars`.")
            raise MissingVariableError(f"the variable `{name}` is not set", fix)
        return default


class MissingVariableError(ConfigError):
    """Its text names only the variable, so it is safe to show even beside a secret."""
