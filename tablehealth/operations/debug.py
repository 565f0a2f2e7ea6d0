"""Try what a run needs, without scanning a table or writing anything."""

from collections.abc import Collection, Iterator
from datetime import datetime

from tablehealth.checks.subject import Context
from tablehealth.checks.table import NamedCheck, Table
from tablehealth.config.config import Config
from tablehealth.errors import TablehealthError
from tablehealth.history.store import History
from tablehealth.history.tables import CLIENTS
from tablehealth.operations.connecting import connections, open_history
from tablehealth.operations.scene import relation_of
from tablehealth.results import Diagnosis, Finding
from tablehealth.runner.prepare import catalogs, prepare, tables_read
from tablehealth.runner.sessions import Sessions
from tablehealth.warehouse.adapter import Need
from tablehealth.warehouse.catalog import Catalog
from tablehealth.warehouse.faults import Fault, WarehouseError
from tablehealth.warehouse.names import TableName
from tablehealth.warehouse.session import Session
from tablehealth.wording import counted


def diagnose(config: Config, now: datetime) -> Diagnosis:
    suite, diagnosis = config.suite, Diagnosis()
    findings = diagnosis.findings
    findings.append(Finding("project", True, f"{config.name} in {config.directory}"))
    findings.append(Finding("profile", True, f"{config.profiles.name} in {config.profiles.path}"))
    if config.dbt and config.workspace:
        program = config.workspace.dbt.program or "not found, so the manifest can't be renewed"
        counts = counted(len(config.dbt.tables), "table"), counted(len(config.dbt.tests), "test")
        findings.append(Finding("dbt", True, f"{' and '.join(counts)}; its program is {program}"))
    # dbt's own SQL is left to the run: asking dbt for it would take as long.
    selection = {
        t: [c for c in t.checks if not c.spec.needs_compiling] for t in suite.tables if t.checks
    }
    read = tables_read(suite, {table: table.checks for table in selection})
    with connections(config) as sessions:
        connected = True
        for name in dict.fromkeys([suite.target.name, *read]):
            session = _connect(config, sessions, name, diagnosis)
            connected &= bool(session)
            if session:
                _try_tables(session, read.get(name, ()), diagnosis)
        if connected and selection and "catalog" not in (each.subject for each in findings):
            context = suite.context(now, catalogs(read, sessions))
            broken = [
                f for each in selection.items() for f in _try_checks(context, *each, sessions)
            ]
            fit = counted(sum(map(len, selection.values())), "check")
            fine = [Finding("checks", True, f"the columns suit {fit}")] * diagnosis.ok
            findings += broken or fine
        _try_history(config, sessions, diagnosis)
    diagnosis.missing_grants = list(dict.fromkeys(diagnosis.missing_grants))
    return diagnosis


def _connect(config: Config, sessions: Sessions, name: str, diagnosis: Diagnosis) -> Session | None:
    target = config.suite.targets[name]
    adapter = target.adapter
    shown = {**adapter.describe(), "database": adapter.database, "schema": adapter.schema}
    detail = target.scrub(", ".join(f"{key} {value}" for key, value in shown.items()))
    diagnosis.findings.append(Finding("target", True, f"{name} ({adapter.type}): {detail}"))
    try:
        session = sessions.open(name)
        session.query("select 1")
    except WarehouseError as error:
        diagnosis.findings.append(Finding("connection", False, error.sentence))
        return None
    diagnosis.findings.append(Finding("connection", True, f"connected to {name}"))
    return session


def _try_tables(session: Session, names: Collection[TableName], diagnosis: Diagnosis) -> None:
    if not names:
        return
    adapter = session.adapter
    try:
        catalog = session.catalog(names)
    except WarehouseError as error:
        diagnosis.findings.append(Finding("catalog", False, error.sentence))
        catalog = Catalog(adapter, None)
    failures, readable, denied = [], [], []
    for name in sorted(names):
        relation = Catalog(adapter, None).find(name)
        try:
            relation = catalog.find(name)
            adapter.try_reading(session, relation)
            readable.append(relation)
        except TablehealthError as error:
            failures.append(Finding("table", False, error.sentence))
            refused = isinstance(error, WarehouseError) and error.fault is Fault.DENIED
            misspelt = error.problems[0].fix.startswith("Did you mean")
            if refused or (adapter.hides_forbidden_tables and not misspelt):
                denied.append(Need("SELECT", *relation.path))
    fine = Finding("tables", True, f"{counted(len(names), 'table')} can be read")
    diagnosis.findings += failures or [fine]
    try:
        diagnosis.missing_grants += adapter.missing_grants(session, denied) if denied else []
        if writes := adapter.last_writes(session, readable):
            detail = f"the warehouse knows it for {len(writes):,} of {counted(len(names), 'table')}"
            diagnosis.findings.append(Finding("last write", True, detail))
    except WarehouseError as error:
        diagnosis.findings.append(Finding("metadata", False, error.sentence))


def _try_checks(
    context: Context, table: Table, checks: list[NamedCheck], sessions: Sessions
) -> Iterator[Finding]:
    if table.stored and not relation_of(context, table):
        return  # That has been reported.
    prepared = prepare(context, table, checks)
    for check, problem in prepared.broken.items():
        yield Finding("check", False, f"{check.at}: {problem.sentence}")
    for statement in prepared.statements:
        session = sessions.open(statement.target)
        try:
            session.adapter.try_statement(session, statement.sql)
        except WarehouseError as error:
            yield Finding("check", False, f"{table.label}: {error.sentence}")


def _try_history(config: Config, sessions: Sessions, diagnosis: Diagnosis) -> None:
    keeper = config.history.target
    if obstacle := keeper.adapter.history_obstacle():
        diagnosis.findings.append(Finding("history", False, f"{obstacle}. Set `history.target`."))
        return
    try:
        store, session = open_history(config, sessions), sessions.open(keeper.name)
        learning = any(c.spec.learns for table in config.suite.tables for c in table.checks)
        grants = keeper.adapter.missing_grants(
            session, store.tables.needs(leases=bool(config.alerting.routed) or learning)
        )
        diagnosis.missing_grants += grants
        begun = "is readable" if store.read().states else "has no results for this target yet"
        detail = f"{store.tables.label} " + ("lacks grants" if grants else begun)
        finding = Finding("history", not grants, detail)
        diagnosis.findings += _try_clients(store, session)
    except TablehealthError as error:
        absent = isinstance(error, WarehouseError) and error.fault is Fault.MISSING
        finding = Finding("history", False, error.sentence)
        if absent and keeper is not config.suite.target:
            place = ", ".join(keeper.adapter.describe().values())
            finding = Finding("history", True, keeper.scrub(f"the first run creates {place}"))
    if finding.detail not in (each.detail for each in diagnosis.findings):
        diagnosis.findings.append(finding)


def _try_clients(store: History, session: Session) -> Iterator[Finding]:
    """A refusal fails nothing, because a runner is meant to lack this grant."""
    try:
        if clients := store.clients().read():
            yield Finding("clients", True, f"{counted(len(clients), 'client')} can be read")
    except WarehouseError as error:
        if error.fault is not Fault.DENIED:
            raise
        table = session.adapter.identifiers.fold(CLIENTS)
        need = store.tables.needs()[0]._replace(privilege="SELECT", table=table)
        grants = " ".join(session.adapter.missing_grants(session, [need])) or error.sentence
        yield Finding("clients", True, f"can't be read, which `serve` needs: {grants}")
