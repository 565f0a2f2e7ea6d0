"""The warning that should come with the answer to a query."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from tablehealth.checks.table import Table
from tablehealth.config.config import Config
from tablehealth.dbt.graph import nearest_first
from tablehealth.history.state import WORST_FIRST, State
from tablehealth.operations.assisting.answers import SqlHealth, TableWarning
from tablehealth.operations.assisting.health import Health, of_check
from tablehealth.operations.assisting.mentions import Mentions
from tablehealth.operations.impact import table_graph
from tablehealth.wording import counted, listed

_MOST_TABLES, _MOST_CHECKS, _MOST_NAMES = 20, 40, 5
_BAD = (State.FAILING, State.ERROR)


def warn(config: Config, health: Health, sql: str) -> SqlHealth:
    """`passing` needs every table to be known, and every check of them to have passed."""
    mentions = Mentions(config, sql)
    read = list(mentions.tables)
    feeds = _upstream(config, read)
    above = [table for table in feeds if table not in mentions.tables]
    doubts = [*list(mentions.doubts)[:_MOST_NAMES], *_doubts(config, health, read, above)]
    if unknown := list(mentions.unknown):
        doubts.append(f"Not among the project's tables: {listed(unknown, _MOST_NAMES)}.")
    elif not read:
        doubts.append("No table was found in the SQL.")
    failing = [t for t in (*read, *above) if health.worst(t) is State.FAILING]
    summary = (
        "Every check passes on the tables that it reads" + ", and upstream" * bool(above) + "."
    )
    if failing:
        named = [each.label + " (upstream)" * (each not in mentions.tables) for each in failing]
        summary = f"Checks are failing on {listed(named, _MOST_NAMES)}. Say so with your answer."
    elif doubts:
        summary = f"No failing check was found, but that is not an all-clear. {doubts[0]}"
    unsound = [each for each in above if health.worst(each) in _BAD]
    shown = [_worst_first(health, each)[:_MOST_TABLES] for each in (read, unsound)]
    each_gets = max(1, _MOST_CHECKS // max(1, sum(map(len, shown))))
    ours, theirs = ([_warning(health, t, feeds[t], each_gets) for t in each] for each in shown)
    notices = list(health.notices)
    if left := len(read) + len(unsound) - len(ours) - len(theirs):
        notices.append(f"The worst are listed, and {counted(left, 'table')} left out.")
    if not config.dbt:
        notices.append("Without dbt, only the tables that a check reads count as upstream.")
    return SqlHealth(
        verdict="failing" if failing else "unknown" if doubts else "passing",
        summary=summary,
        read=ours,
        upstream=theirs,
        unknown_tables=unknown[:_MOST_TABLES],
        doubts=doubts,
        notices=notices,
    )


def _upstream(config: Config, read: Sequence[Table]) -> defaultdict[Table, list[str]]:
    """Each table above these, with those of them that it feeds."""
    feeds: defaultdict[Table, list[str]] = defaultdict(list)
    named: Mapping[str, Table]
    if dbt := config.dbt:  # By its nodes, since a query may start from an ephemeral model.
        parents, named = dbt.manifest.graph.parents, dbt.tables
    else:
        parents, named = table_graph(config).parents, {t.label: t for t in config.suite.tables}
    for table in read:
        above = nearest_first(parents, table.nodes if dbt else [table.label])
        for other in dict.fromkeys(named[each] for each in above if each in named):
            if other is not table:
                feeds[other].append(table.label)
    return feeds


def _doubts(
    config: Config, health: Health, read: Sequence[Table], above: Sequence[Table]
) -> Iterator[str]:
    def having(state: State) -> list[Table]:
        return [t for t in both if any(c.state is state for c in health.checks(t).values())]

    both = [*read, *above]
    for words, tables in {
        "A check couldn't be evaluated on": having(State.ERROR),
        "A check is not yet evaluated on": having(State.NOT_EVALUATED),
        "The last build failed or was cancelled for": list(filter(health.is_unbuilt, both)),
        "A verdict is out of date on": [t for t in both if health.of_table(t).out_of_date],
        "A failing check was silenced on": [t for t in both if _is_hushed(health, t)],
        "There are no active checks on": [t for t in read if health.worst(t) is State.SILENCED],
    }.items():
        if tables:
            yield f"{words} {listed([each.label for each in tables], _MOST_NAMES)}."
    if health.problem:
        yield "The project's files are broken, so some checks may be missing."
    if config.workspace and not config.dbt:
        yield "dbt's manifest was not read, so its tests and its lineage are missing."


def _is_hushed(health: Health, table: Table) -> bool:
    return any(each.silence and each.failing_since for each in health.checks(table).values())


def _worst_first(health: Health, tables: Iterable[Table]) -> list[Table]:
    return sorted(tables, key=lambda table: WORST_FIRST.index(health.worst(table)))


def _warning(health: Health, table: Table, feeds: list[str], most: int) -> TableWarning:
    bad = [pair for pair in health.checks(table).items() if pair[1].state in _BAD]
    return TableWarning(
        table=table.label,
        marker=health.of_table(table).marker,
        upstream_of=feeds[:_MOST_NAMES],
        checks=[of_check(*pair) for pair in bad[:most]],
        more_checks=max(0, len(bad) - most),
    )
