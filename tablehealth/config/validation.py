"""Fill a model from a YAML mapping, and say in plain words what doesn't fit, and where."""

from collections.abc import Callable, Collection, Iterator
from copy import copy
from typing import Any, get_args

from pydantic import AliasChoices, BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tablehealth.checks.fields import KeyMistake
from tablehealth.checks.scalars import Plain
from tablehealth.checks.templates import is_template
from tablehealth.config.yaml_file import List, Mapping
from tablehealth.errors import Problem, TablehealthError
from tablehealth.wording import did_you_mean, listed, suggest

_MAY_BE_BLANK = {
    "reason",
    "owner",
    "tags",
    "checks",
    "tables",
    "schedules",
    "vars",
    "notifications",
    "routes",
}
_EXPECTED = {
    "string": "one piece of text. Put text that starts with `[` or `{` in quotes.",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "list": "a list, as in `[a, b]`, or lines that start with `- `",
    "tuple": "a name or a list of names",
    "dict": "keys with values",
    "model": "keys with values",
}


class _Unrendered(str):
    """Its Jinja failed. That has been reported, and what follows from it need not be."""

    __slots__ = ()


def rendered(
    node: Any,
    render: Callable[[str, str], Any],
    problems: list[Problem],
    skip: Collection[str] = (),
) -> Any:
    """Return the mapping with its Jinja rendered. `render` takes a key and its text."""

    def walk(node: Any, key: str, line: int) -> Any:
        if isinstance(node, str):
            if not is_template(node):
                return node
            try:
                return _as_yaml(render(key, node))
            except TablehealthError as error:
                problems.extend(error.located(root.at._replace(line=line)).problems)
                return _Unrendered(node)
        if not isinstance(node, Mapping | List):
            return node
        result: Any = node
        for step, inner in node.lines.items():
            before = node[step]  # type: ignore[index]
            if node is root and step in skip:
                continue
            after = walk(before, step if isinstance(step, str) else key, inner)
            if after is not before:
                result = copy(node) if result is node else result  # An alias may share it.
                result[step] = after
        return result

    root = node
    return walk(root, "", root.at.line)


def _as_yaml(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _as_yaml(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_as_yaml(each) for each in value]
    return None if value is None else Plain(value)


def validated[M: BaseModel](
    model: type[M], mapping: Mapping, problems: list[Problem], *, allow_blank: bool = False
) -> M | None:
    given: dict[str, Any] = mapping
    found, blank = [], set[str]()
    if None in mapping.values():
        keys = keys_of(model)
        given = {k: v for k, v in mapping.items() if v is not None or k not in keys}
        taken = mapping.keys() if model.model_config.get("extra") == "allow" else keys.keys()
        blank = blank if allow_blank else (mapping.blank & taken) - _MAY_BE_BLANK
        # A bound or a filter that was left blank must not quietly count as none.
        found = [Problem(f"`{k}` has no value", "Give it one.", mapping.locate(k)) for k in blank]
    try:
        result = model.model_validate(given)
    except ValidationError as error:
        result = None
        found += _problems(model, mapping, error.errors(), blank)
    problems.extend(found)
    return None if found else result


def keys_of(model: type[BaseModel]) -> dict[str, Any]:
    keys = {}
    for name, field in model.model_fields.items():
        alias = field.validation_alias or name
        for key in alias.choices if isinstance(alias, AliasChoices) else [alias]:
            keys[str(key)] = field.annotation
    return keys


def _problems(
    model: type[BaseModel], mapping: Mapping, errors: list[ErrorDetails], told_blank: set[str]
) -> Iterator[Problem]:
    meant: set[str] = set()
    for error in sorted(errors, key=lambda error: error["type"] != "extra_forbidden"):
        path = error["loc"]
        key = next((step for step in reversed(path) if isinstance(step, str)), "")
        if error["type"] == "extra_forbidden":
            problem = _unknown_key(key, _model_at(model, path[:-1]), error["input"])
            meant.add(problem.fix)
        elif error["type"] == "missing":
            if f"Did you mean `{key}`?" in meant or key in told_blank:
                continue
            problem = Problem(f"`{key}` is missing")
        elif isinstance(mistake := error.get("ctx", {}).get("error"), KeyMistake):
            problem, path = Problem(str(mistake)), (*path, mistake.key)
        elif isinstance(error["input"], _Unrendered):
            continue
        else:
            problem = _wrong_value(key, error)
        yield problem._replace(at=mapping.locate(*path))


def _unknown_key(key: str, model: type[BaseModel], value: Any) -> Problem:
    keys = keys_of(model)
    fix = f"The keys here are: {listed(list(keys), 30)}."
    if value is None:
        fix = "Between braces a comma ends a value, so put such text in quotes."
        if not all(field.repr for field in model.model_fields.values()):  # It may be a secret.
            cause = "a key is unknown, or has no space after its colon"
            return Problem(cause, did_you_mean(key, keys, fix))
    elif key == "columns" and "column" in keys:
        return Problem("this type takes one `column`", "Write a check for each column.")
    return Problem(f"unknown key `{key}`", did_you_mean(key, keys, fix))


def _wrong_value(key: str, error: ErrorDetails) -> Problem:
    kind, context = error["type"], error.get("ctx", {})
    if kind == "value_error":
        return Problem(f"`{key}`: {context['error']}" if key else str(context["error"]))
    if kind == "literal_error":
        choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        written = str(error["input"])
        return Problem(f"`{key}` can't be `{written}`", suggest(written, choices))
    if kind == "string_pattern_mismatch":
        return Problem(f"`{key}` holds a character that it can't have")
    if kind == "too_short":
        return Problem(f"`{key}` is empty")
    family, _, fault = kind.partition("_")
    if family in _EXPECTED and fault in ("type", "parsing", "from_float"):
        return Problem(f"`{key}` must be {_EXPECTED[family]}")
    return Problem(f"`{key}` {error['msg'].partition(' ')[2]}")  # "Input should be ..."


def _model_at(model: type[BaseModel], path: tuple[int | str, ...]) -> type[BaseModel]:
    for step in path:
        annotation = keys_of(model).get(str(step))
        for inner in (annotation, *get_args(annotation)):
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                model = inner
    return model
