"""The templates, in which all that is not markup is escaped."""

from datetime import UTC, timedelta
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from tablehealth import wording
from tablehealth.pages import addresses, charts, marks

ASSETS = Path(__file__).with_name("assets")
POLICY = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; base-uri 'none'"


def render(template: str, address: str, **values: Any) -> str:
    """`address` is the page's own, from the root."""
    root = addresses.to_root(address)
    return _templates().get_template(f"{template}.html").render(values, address=address, root=root)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
    )
    templates.filters |= {
        "moment": wording.moment,
        "in_words": wording.in_words,
        "counted": wording.counted,
        "listed": wording.listed,
        "anchor": addresses.anchor,
        "prose": _prose,
        "day": lambda at, pattern: at.astimezone(UTC).strftime(pattern),
        "lookup": lambda key, mapping: mapping[key],
        "worst_first": lambda checks: sorted(checks, key=lambda check: marks.rank(check.state)),
    }
    templates.globals |= {
        "POLICY": POLICY,
        "TABS": addresses.TABS,
        "LENSES": addresses.LENSES,
        "STATES": marks.STATES,
        "health": marks.health,
        "charts": charts.charts,
        "timedelta": timedelta,
    }
    return templates


def _prose(text: str) -> Markup:
    """Messages put names between backticks."""
    parts = wording.printable(text).split("`")
    if len(parts) % 2 == 0:
        return Markup.escape("`".join(parts))
    return Markup().join(Markup("<code>%s</code>") % p if n % 2 else p for n, p in enumerate(parts))
