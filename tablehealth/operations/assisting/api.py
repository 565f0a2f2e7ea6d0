"""The operations behind an assistant's tools."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from tablehealth.checks.table import NamedCheck, Table
from tablehealth.config.config import Config
from tablehealth.errors import ConfigError
from tablehealth.history.state import CheckState
from tablehealth.operations import authoring, managing, profiling
from tablehealth.operations.assisting import answers, fence
from tablehealth.operations.assisting.health import Health, few_notices, short
from tablehealth.operations.assisting.warning import warn
from tablehealth.operations.round import Caller
from tablehealth.operations.selection import find_check, find_table
from tablehealth.results import Authored, Change
from tablehealth.runner.execute import Clock

_WORDING = frozenset({"name", "reason", "tags"})


class Assisting:
    """It is for the files as they were loaded. After a change, load the project again."""

    def __init__(self, config: Config, clock: Clock, problem: str | None = None) -> None:
        self._config, self._clock, self._problem = config, clock, problem

    def noting(self, problem: str | None) -> Assisting:
        """With a reason why the files as they are now could not be loaded."""
        return Assisting(self._config, self._clock, problem)

    def tables(
        self, search: str = "", *, only_unhealthy: bool = False, offset: int = 0, limit: int = 50
    ) -> answers.TableList:
        return self._health().tables(search, only_unhealthy, offset, limit)

    def checks(self, table: str, *, offset: int = 0) -> answers.TableChecks:
        return self._health().table(table, offset)

    def explain(self, table: str, check: str) -> answers.Explanation:
        return self._health().explain(table, check)

    def check_sql(self, sql: str) -> answers.SqlHealth:
        return warn(self._config, self._health(), sql)

    def profile(self, table: str, columns: Sequence[str] = ()) -> answers.Profiled:
        found = fence.readable_table(self._config, table)
        scope = profiling.Scope(columns, fence.readable(self._config))
        made = profiling.suggest(self._config, Caller(self._clock), found, scope)
        notices = few_notices(made.notices)
        return answers.Profiled(suggestions=made.suggestions, notices=notices, profile=made.profile)

    def add_check(self, table: str, keys: Mapping[str, Any], reason: str) -> answers.Written:
        label, keys = fence.readable_table(self._config, table).label, _with_reason(keys, reason)
        witness = _Witness(partial(fence.vet, self._clock()))
        caller = Caller(self._clock)
        return witness.written(authoring.add_checks(self._config, caller, label, [keys], witness))

    def rewrite_check(
        self, table: str, check: str, changes: Mapping[str, Any], reason: str
    ) -> answers.Written:
        found, changes = fence.readable_table(self._config, table), _with_reason(changes, reason)
        self._require_unprotected(found.label, check)
        reworded = changes.keys() <= _WORDING
        witness = _Witness(fence.vet_wording if reworded else partial(fence.vet, self._clock()))
        caller, names = Caller(self._clock), (found.label, check)
        return witness.written(authoring.edit_check(self._config, caller, names, changes, witness))

    def silence(
        self, table: str, check: str, reason: str, until: str | None = None
    ) -> answers.Done:
        self._require_unprotected(table, check)
        return _done(managing.silence(self._config, self._clock(), (table, check), reason, until))

    def never_stale(self, table: str, reason: str) -> answers.Done:
        if not reason.strip():
            raise ConfigError("marking a table never stale needs a reason")
        health = self._health()
        for check, found in health.checks(find_table(self._config.suite.tables, table)).items():
            if check.spec.ages:
                fence.require_unprotected(check.name, found.protected or check.spec.protected)
        return _done(
            managing.never_stale(self._config, self._clock(), table, undo=False, reason=reason)
        )

    def _health(self) -> Health:
        return Health(self._config, self._clock(), self._problem)

    def _require_unprotected(self, table_name: str, check_name: str) -> None:
        health = self._health()
        table = find_table(self._config.suite.tables, table_name)
        check = find_check(table, check_name)
        protected = health.checks(table)[check].protected or check.spec.protected
        fence.require_unprotected(check.name, protected)


class _Witness:
    """Vets a check, and keeps it for the answer."""

    check: NamedCheck

    def __init__(self, vet: authoring.Vet) -> None:
        self._vet = vet

    def __call__(self, config: Config, table: Table, check: NamedCheck, state: CheckState) -> None:
        self._vet(config, table, check, state)
        self.check = check

    def written(self, authored: Authored) -> answers.Written:
        result = next(iter(authored.results), None)
        unrecorded = [f"Not recorded: {authored.record_error}"] * bool(authored.record_error)
        return answers.Written(
            table=authored.table,
            check=authored.check,
            location=authored.location,
            status=result.status if result else None,
            assertion=short(self.check.assertion) or "",
            observed=short(result.message) if result else None,
            failing_rows=result.failing_rows if result else None,
            notices=few_notices([*unrecorded, *authored.notices]),
        )


def _done(change: Change) -> answers.Done:
    return answers.Done(change.table, change.message, change.changed)


def _with_reason(keys: Mapping[str, Any], reason: str) -> dict[str, Any]:
    if not reason.strip():
        raise ConfigError("a check needs a reason", "Say what goes wrong, for whom, if it fails.")
    fence.require_inert(keys)
    return {**keys, "reason": reason}
