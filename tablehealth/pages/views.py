"""Each page that shows the state of the tables."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from tablehealth.checks.situation import NEVER
from tablehealth.history.people import Person
from tablehealth.notify.message import Message
from tablehealth.operations.board import Board
from tablehealth.operations.rerouting import Routing
from tablehealth.pages import marks
from tablehealth.pages.addresses import Served
from tablehealth.pages.data_map import DataMap
from tablehealth.pages.rendering import render
from tablehealth.results import Inbox


class Page(NamedTuple):
    address: str
    html: str


class Viewer(NamedTuple):
    person: Person
    csrf: str
    news: Sequence[tuple[str, str]] = ()
    """What became of the last action: each a tone and a sentence."""
    notices: Sequence[str] = ()


class Views:
    def __init__(self, board: Board, addresses: Served, viewer: Viewer | None = None) -> None:
        """Without a viewer the pages offer no action."""
        self._board, self._to, self._viewer = board, addresses, viewer
        self._map: Callable[[str], DataMap] = cache(partial(DataMap, board))

    def tables(self, search: str = "") -> Page:
        marked = [(table, marks.health(table)) for table in self._board.status.tables]
        # Among failures, the newest are the news.
        marked.sort(key=lambda each: each[0].table)
        marked.sort(key=lambda each: each[0].failing_since or NEVER, reverse=True)
        marked.sort(key=lambda each: marks.rank(each[1].tone))
        counts = Counter(mark.tone for _, mark in marked)
        return self._page("tables", self._to.tables(), marked=marked, counts=counts, search=search)

    def table(self, label: str, tab: str) -> Page:
        shows_schema = tab == "schema" and self._board.is_stored(label)
        schema = self._board.schemas([label])[0] if shows_schema else None
        return self._page(
            "table", self._to.table(label, tab), tab=tab, schema=schema, **self._about(label)
        )

    def map(self, lens: str, label: str | None = None, search: str = "") -> Page:
        found = self._map(lens)
        label = label if label in found.marks else None
        about = self._about(label) if label else {"table": None}
        return self._page(
            "map", self._to.map(lens, label), map=found, chosen=label, search=search, **about
        )

    def routing(self, routing: Routing) -> Page:
        return self._page("routing", "routing", routing=routing)

    def inbox(self, inbox: Inbox | None) -> Page:
        status, alerts = self._board.status, inbox.alerts if inbox else []
        # Each reads as it did when it was raised.
        entries = [Message([a], status.project, status.target, a.at, None).entry(a) for a in alerts]
        return self._page("inbox", "inbox", inbox=inbox, entries=zip(alerts, entries, strict=True))

    def _about(self, label: str) -> dict[str, Any]:
        board = self._board
        (details,) = board.details([label])
        return {"table": board.tables[label], "details": details, "impact": board.impact(label)}

    def _page(self, template: str, address: str, **values: Any) -> Page:
        board = self._board
        shared = {"board": board, "status": board.status, "to": self._to, "viewer": self._viewer}
        now = board.status.as_of if self._viewer else None
        return Page(address, render(template, address, now=now, **shared, **values))
