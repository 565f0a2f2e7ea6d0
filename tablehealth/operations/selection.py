"""Which tables and checks a user means."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from tablehealth.checks.table import NamedCheck, Table
from tablehealth.config.config import Config
from tablehealth.dbt.selectors import Criterion, matching
from tablehealth.errors import ConfigError, Problem
from tablehealth.warehouse.names import split_name
from tablehealth.wording import did_you_mean, listed, suggest


class NotFoundError(ConfigError):
    """The project has no such table or check."""


def find_table(tables: Sequence[Table], written: str) -> Table:
    """By its name as configured or in dbt, or by the end of its full name if no other ends so."""
    found = tables_called(tables, written)
    if len(found) > 1:
        cause = f"`{written}` could be any of {listed([table.label for table in found])}"
        raise ConfigError(cause, "Write more of the name.")
    if not found:
        labels = [table.label for table in tables]
        shorter = [
            n for t in tables for n in (t.name.table.text, *t.dbt_names) if "." not in written
        ]
        fix = did_you_mean(written, [*shorter, *labels]) or suggest(written, labels)
        raise NotFoundError(f"no table matches `{written}`", fix)
    return found[0]


def tables_called(tables: Sequence[Table], written: str) -> list[Table]:
    found = [table for table in tables if table.label == written]
    return found or [t for t in tables if written in t.dbt_names] or _ending_in(tables, written)


def find_check(table: Table, written: str) -> NamedCheck:
    for check in [c for c in table.checks if c.name == written] or table.checks:
        if written in (check.name, check.spec.id):
            return check
    fix = suggest(written, [check.name for check in table.checks])
    raise NotFoundError(f"`{table.label}` has no check `{written}`", fix)


def named_tables(tables: Sequence[Table], names: Iterable[str]) -> list[Table]:
    """Without names, all that are worth showing."""
    found = set(_each(partial(find_table, tables), names))
    return [
        table
        for table in tables
        if table in found or (not found and (table.listed or table.checks))
    ]


def select(
    config: Config, names: Sequence[str], selectors: Sequence[str], excluded: Sequence[str]
) -> dict[Table, list[NamedCheck]]:
    """What any name or selector matches. Nothing to check must never read as all passing."""
    tables, matcher = config.suite.tables, _Matcher(config)
    terms, barred = (
        [t for each in given for t in each.split() or [each]] for given in (selectors, excluded)
    )
    named = named_tables(tables, names) if names or not terms else []
    chosen = {check for table in named for check in table.checks}.union(
        *_each(matcher.all_of, terms)
    )
    chosen = chosen.difference(*_each(matcher.all_of, barred))
    selection = {t: checks for t in tables if (checks := [c for c in t.checks if c in chosen])}
    if not selection and not any("state:" in term for term in (*terms, *barred)):
        where = listed([table.label for table in named] + terms) or "the project"
        raise ConfigError(
            f"there are no checks on {where}{' but excluded ones' * bool(barred)}",
            "Add some in tablehealth.yml.",
        )
    return selection


def _each[T](match: Callable[[str], T], terms: Iterable[str]) -> list[T]:
    found, problems = [], list[Problem]()
    for term in terms:
        try:
            found.append(match(term))
        except ConfigError as error:
            problems += error.problems
            kind = type(error)
    if problems:
        raise kind.of(problems)
    return found


class _Matcher:
    def __init__(self, config: Config) -> None:
        self._tables, self._dbt = config.suite.tables, config.dbt

    def all_of(self, term: str) -> set[NamedCheck]:
        return set.intersection(*(self._checks(Criterion.parse(part)) for part in term.split(",")))

    def _checks(self, criterion: Criterion) -> set[NamedCheck]:
        dbt, (method, value, *_) = self._dbt, criterion
        if not dbt and (criterion.walks or method not in ("", "tag")):
            raise ConfigError(
                f"`{f'{method}:' if method else '+'}` selects by dbt's manifest, and there is none"
            )
        nodes = (
            matching(dbt.manifest, dbt.state if method == "state" else None, criterion)
            if dbt
            else set()
        )
        tables, checks = [], set()
        if method == "tag":
            tables = [table for table in self._tables if value in table.tags]
            checks = {c for t in self._tables for c in t.checks if value in c.spec.tags}
        elif not (method or nodes):
            tables = [find_table(self._tables, value)]
        if not (nodes or tables or checks or method in ("state", "test_type")):
            raise self._no_match(method, value)
        if dbt:
            nodes.update(node for table in tables for node in table.nodes)
            nodes = criterion.widened(dbt.manifest.graph, nodes)
            tables += [dbt.tables[node] for node in nodes if node in dbt.tables]
            # As in dbt, a test comes along with any of its parents.
            tests = dbt.manifest.graph.downstream(nodes, 1)
            checks |= {dbt.tests[test][1] for test in tests if test in dbt.tests}
        return checks.union(*(table.checks for table in tables))

    def _no_match(self, method: str, value: str) -> ConfigError:
        if method != "tag":
            return ConfigError(f"nothing matches `{method}:{value}`")
        known = {each for t in self._tables for c in t.checks for each in (*t.tags, *c.spec.tags)}
        return ConfigError(f"no check has the tag `{value}`", suggest(value, sorted(known)))


def _ending_in(tables: Sequence[Table], written: str) -> list[Table]:
    try:
        end = [part.text for part in split_name(written)]
    except ValueError:
        return []
    for fold in (str, str.casefold):
        wanted = list(map(fold, end))
        if found := [t for t in tables if [fold(p.text) for p in t.name[-len(end) :]] == wanted]:
            return found
    return []
