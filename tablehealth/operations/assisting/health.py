"""The recorded state, as an assistant sees it."""

from dataclasses import asdict
from datetime import datetime

from tablehealth.checks.situation import Activity
from tablehealth.checks.table import NamedCheck, Table
from tablehealth.config.config import Config
from tablehealth.history.events import Status
from tablehealth.history.identity import current_states
from tablehealth.history.state import WORST_FIRST, State
from tablehealth.operations import status
from tablehealth.operations.assisting import answers
from tablehealth.operations.assisting.discretion import without_values
from tablehealth.operations.selection import find_check, find_table
from tablehealth.operations.shown_sql import ShownSql
from tablehealth.results import CheckStatus
from tablehealth.wording import moment, one_line

NO_CHECKS = "No active checks"
_MOST_NAMES, _MOST_NOTICES, _MOST_CHECKS, _MOST_PAST = 5, 5, 30, 10
_LONGEST_TEXT, _LONGEST_SQL = 400, 4_000


def short(text: str | None) -> str | None:
    return text and one_line(text, _LONGEST_TEXT)


def few_notices(notices: list[str]) -> list[str]:
    rest = len(notices) - _MOST_NOTICES
    more = [f"There are {rest:,} more notices. `tablehealth status` shows them."] * (rest > 0)
    return [one_line(each, _LONGEST_TEXT) for each in notices[:_MOST_NOTICES]] + more


class Health:
    """One reading of the history."""

    def __init__(self, config: Config, now: datetime, problem: str | None) -> None:
        self._config, self._now, self.problem = config, now, problem
        recorded, tables = status.read_state(config, now), config.suite.tables
        self._activities, states = (
            recorded.snapshot.activities,
            current_states(tables, recorded.snapshot, now),
        )
        found = status.status_of(config, recorded, tables, states, now)
        self._tables = {each.table: each for each in found.tables}
        self.notices = few_notices([*filter(None, [problem]), *config.notices, *found.notices])

    def checks(self, table: Table) -> dict[NamedCheck, CheckStatus]:
        """The worst first."""
        found = {c.name: c for c in getattr(self._tables.get(table.label), "checks", ())}
        pairs = ((check, found[check.name]) for check in table.checks)
        return dict(sorted(pairs, key=lambda pair: WORST_FIRST.index(pair[1].state)))

    def is_unbuilt(self, table: Table) -> bool:
        last = self._activities.get(table.key, Activity()).last_build
        return bool(last and not last[1])

    def worst(self, table: Table) -> State:
        return next((each.state for each in self.checks(table).values()), State.SILENCED)

    def of_table(self, table: Table) -> answers.TableHealth:
        found, checks = self._tables.get(table.label), self.checks(table).values()
        return answers.TableHealth(
            table=table.label,
            marker=(found and found.marker) or NO_CHECKS,
            failing_since=found.failing_since if found else None,
            owner=short(table.owner),
            tags=list(dict.fromkeys(table.tags))[:_MOST_NAMES],
            checks=len(checks),
            failing=[each.name for each in checks if each.state is State.FAILING][:_MOST_NAMES],
            out_of_date=any(map(_is_out_of_date, checks)),
            never_stale=bool(found and found.never_stale),
        )

    def tables(
        self, search: str, only_unhealthy: bool, offset: int, most: int
    ) -> answers.TableList:
        def matches(table: Table) -> bool:
            names = " ".join([table.label, *table.dbt_names, *table.tags, table.owner or ""])
            wanted = all(word in names.casefold() for word in search.casefold().split())
            return wanted and (not only_unhealthy or self.worst(table) in WORST_FIRST[:2])

        found = list(filter(matches, self._config.suite.tables))
        found.sort(key=lambda table: (WORST_FIRST.index(self.worst(table)), table.label))
        return answers.TableList(
            target=self._config.suite.target.name,
            total=len(found),
            tables=list(map(self.of_table, found[offset : offset + most])),
            next_offset=offset + most if offset + most < len(found) else None,
            notices=self.notices,
        )

    def table(self, name: str, offset: int) -> answers.TableChecks:
        table = find_table(self._config.suite.tables, name)
        checks, end = list(self.checks(table).items()), offset + _MOST_CHECKS
        return answers.TableChecks(
            table=self.of_table(table),
            checks=[of_check(*each) for each in checks[offset:end]],
            next_offset=end if end < len(checks) else None,
            notices=self.notices,
        )

    def explain(self, table_name: str, check_name: str) -> answers.Explanation:
        table = find_table(self._config.suite.tables, table_name)
        check = find_check(table, check_name)
        found = self.checks(table)[check]
        past = status.history(self._config, table.label, check.name, _MOST_PAST, self._now)
        return answers.Explanation(
            **asdict(of_check(check, found)),
            table=table.label,
            type=check.spec.type,
            schedule=check.spec.schedule,
            location=str(check.at),
            silenced=_silence(found),
            sql=self._sql(table, check),
            recent=[
                answers.PastVerdict(
                    at=each.at,
                    status=each.status,
                    observed=told(
                        check, each.status, each.message, each.assertion == check.assertion
                    ),
                )
                for each in past.results
            ],
            notices=self.notices,
        )

    def _sql(self, table: Table, check: NamedCheck) -> str | None:
        sql = ShownSql(self._config, {table: [check]}, self._now).of(table, check)
        return sql[:_LONGEST_SQL] + "\n-- cut" * (len(sql) > _LONGEST_SQL) or None


def of_check(check: NamedCheck, found: CheckStatus) -> answers.CheckHealth:
    # Without a verdict, nothing says which assertion the last message was of.
    is_current = found.state in (State.PASSING, State.FAILING) and not found.edited
    outcome = Status.ERROR if found.state is State.ERROR else Status.PASSING
    return answers.CheckHealth(
        check=found.name,
        state=found.state,
        severity=found.severity,
        assertion=one_line(found.assertion, _LONGEST_TEXT),
        reason=short(found.reason),
        observed=told(check, outcome, found.message, is_current),
        failing_since=found.failing_since,
        evaluated_at=found.evaluated_at,
        out_of_date=_is_out_of_date(found),
        protected=found.protected,
    )


def told(check: NamedCheck, outcome: Status, message: str | None, is_current: bool) -> str | None:
    """An error's text has had its values taken out, and only a monitor measures and then skips."""
    if outcome is Status.ERROR or (
        outcome is Status.SKIPPED and is_current and not check.spec.learns
    ):
        return short(message)
    return short(without_values(check.spec if is_current else None, message))


def _is_out_of_date(found: CheckStatus) -> bool:
    return not found.silence and (found.overdue or found.edited)


def _silence(found: CheckStatus) -> str | None:
    if not (silence := found.silence):
        return None
    until = f" until {moment(silence.until)}" if silence.until else ""
    return short(f"by {silence.by} at {moment(silence.at)}{until}: {silence.reason}")
