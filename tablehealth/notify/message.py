"""What a message says, whichever channel carries it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple
from urllib.parse import quote

from tablehealth.history.alerts import Alert, AlertKind, Audience
from tablehealth.wording import counted, in_pairs, in_words, listed, moment, one_line

_MOST_CHARACTERS = 500
_KINDS = list(AlertKind)
_HEADLINES = {
    AlertKind.FAILED: ("check", "failing"),
    AlertKind.ERROR: ("check", "broken"),
    AlertKind.WIDENED: ("table", "with wider columns"),
    AlertKind.RECOVERED: ("check", "recovered"),
}
_LABELS = {
    AlertKind.FAILED: "Failing",
    AlertKind.ERROR: "Couldn't be evaluated",
    AlertKind.WIDENED: "Columns widened",
    AlertKind.RECOVERED: "Recovered",
}
_LABELS_WHEN_OVER = {
    AlertKind.FAILED: "Was failing",
    AlertKind.ERROR: "Was broken",
    AlertKind.RECOVERED: "Recovered, then failed again",
}


class Entry(NamedTuple):
    title: str
    facts: list[tuple[str, str]]
    link: str | None

    @property
    def text(self) -> str:
        return "\n".join([self.title, *(f"{label}: {text}" for label, text in self.facts)])


@dataclass(frozen=True)
class Message:
    alerts: Sequence[Alert]
    project: str
    target: str
    now: datetime
    base_url: str | None
    test: bool = False

    @property
    def ordered(self) -> list[Alert]:
        """What nothing upstream explains comes first, and among those what reaches furthest."""

        def rank(a: Alert) -> tuple[object, ...]:
            cause = len(a.failing_upstream), a.severity != "error", -a.downstream_count
            return a.over, _KINDS.index(a.kind), *cause, a.table, a.check or "", a.at

        return sorted(self.alerts, key=rank)

    @property
    def headline(self) -> str:
        counts = Counter(alert.kind for alert in self.ordered if not alert.over)
        parts = [f"{counted(n, _HEADLINES[k][0])} {_HEADLINES[k][1]}" for k, n in counts.items()]
        earlier = len(self.alerts) - counts.total()
        told = ", ".join(parts + [counted(earlier, "earlier alert")] * bool(earlier))
        if len(self.alerts) == 1:
            told = self._title(self.alerts[0])
        return one_line(f"{'[Test] ' * self.test}[{self.project} {self.target}] {told}", 150)

    def entries(
        self,
        most: int,
        characters: int,
        size: Callable[[str], int] = len,
        escape: Callable[[str], str] = str,
    ) -> tuple[list[Entry], str]:
        """As many as fit, and a line on the rest."""
        ordered, shown = self.ordered, list[Entry]()
        for alert in ordered[:most]:
            entry = self.entry(alert)
            characters -= size(entry.text) + len(entry.link or "")
            if characters < 0 and shown:
                break
            shown.append(entry)
        rest = Counter(alert.table for alert in ordered[len(shown) :])
        if not rest:
            return shown, ""
        tables = listed([f"{one_line(table, 60)} ({count:,})" for table, count in rest.items()], 8)
        where = self.base_url or f"`tablehealth status --target {self.target}`"
        return (
            shown,
            f"And {rest.total():,} more of {len(ordered):,}, on {escape(tables)}. See {where}",
        )

    def link(self, alert: Alert) -> str | None:
        return self.base_url and f"{self.base_url.rstrip('/')}/tables/{quote(alert.table, safe='')}"

    def text(self, most: int, characters: int, escape: Callable[[str], str] = str) -> str:
        """`escape` gets all but the links."""
        shown, rest = self.entries(most, characters, lambda text: len(escape(text)), escape)
        parts = ("\n".join(filter(None, [escape(entry.text), entry.link])) for entry in shown)
        return "\n\n".join(filter(None, [*parts, rest]))

    def entry(self, alert: Alert) -> Entry:
        return Entry(self._title(alert), list(self._facts(alert)), self.link(alert))

    def _title(self, alert: Alert) -> str:
        label = (_LABELS_WHEN_OVER if alert.over else _LABELS)[alert.kind]
        if alert.kind is AlertKind.FAILED:
            if alert.audience is Audience.REMINDER and not alert.over:
                label = "Still failing"
            label += " (warning)" * (alert.severity == "warn")
        return one_line(f"{label}: {': '.join(filter(None, [alert.table, alert.check]))}", 300)

    def _facts(self, alert: Alert) -> Iterator[tuple[str, str]]:
        broken = alert.kind is AlertKind.ERROR
        models = listed(alert.downstream, of=alert.downstream_count)
        exposures = f"exposures: {listed(alert.exposures, 5)}" * bool(alert.exposures)
        note = ""
        if self.test:
            note = "This is a test. Nothing is wrong."
        elif broken and not alert.over:
            note = "The check broke, not the data. The table is unchecked until it is mended."
        facts = {
            "Note": note,
            "Reason": alert.reason,
            "Asserts": alert.assertion,
            "Cause" if broken else "Observed": alert.observed,
            **self._duration(alert),
            "Owner": alert.owner,
            "Failing upstream": listed(alert.failing_upstream, 3),
            "Affects": "; ".join(filter(None, [models, exposures])),
        }
        yield from (
            (label, one_line(text, _MOST_CHARACTERS)) for label, text in facts.items() if text
        )
        for row in (alert.samples or [])[:5]:
            yield "Sample", one_line(in_pairs(row), 300)

    def _duration(self, alert: Alert) -> dict[str, str]:
        if not (since := alert.failing_since):
            return {}
        end = alert.at if alert.kind is AlertKind.RECOVERED else alert.ended_at
        if alert.over and not end:
            return {"Failed at": moment(since)}
        told = f"{_how_long((end or self.now) - since)}, since {moment(since)}"
        return {"Failed for" if end else "Failing for": told}


def _how_long(span: timedelta) -> str:
    return in_words(span) if span >= timedelta(minutes=1) else "under a minute"
