"""For each tool: write its config for a workload, give its command, and read its verdicts."""

import json
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.engines import Database
from benchmarks.workload import Check, Verdicts, Workload

Json = dict[str, Any]

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "DBT_VERSION_CHECK": "false",
    "SODA_CORE_TELEMETRY_ENABLED": "false",
    "OTEL_SDK_DISABLED": "true",
}


@dataclass(frozen=True)
class Job:
    """One tool, ready to run in its project folder."""

    arguments: list[str]
    read: Callable[[str], Verdicts]  # Takes standard output; leaves out checks with no verdict.
    exit_code: int  # What the tool returns when checks fail and nothing else goes wrong.
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Tool:
    prepare: Callable[[Workload, Database, Path], Job]
    program: str = ""  # In the tool's own virtual environment.
    requirements: str = ""
    python: str = ""  # For a tool that doesn't install on this one.
    parses: bool = False  # Its first run fills dbt's caches, and so is never the one that counts.


def _yaml(value: Any, indent: str = "") -> str:
    """Write mappings and lists of mappings in block style, as people do, and the rest as JSON."""
    if isinstance(value, dict) and value:
        return "".join(f"\n{indent}{k}: {_yaml(v, indent + '  ')}" for k, v in value.items())
    if isinstance(value, list) and value:
        return "".join(f"\n{indent}- {_yaml(item, indent + '  ').lstrip()}" for item in value)
    return json.dumps(value)


def _write(path: Path, content: str | Json) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(content if isinstance(content, str) else _yaml(content), encoding="utf-8")


def _write_profile(folder: Path, database: Database, **extra: Any) -> None:
    target = {"type": database.engine, "schema": database.schema, "threads": database.threads}
    outputs = {"bench": target | database.connection | extra}
    _write(folder / "profiles.yml", {"bench": {"target": "bench", "outputs": outputs}})


def floor(workload: Workload, database: Database, folder: Path) -> Job:
    tables = [
        {"name": t.name, "rows": t.rows, "checks": {c.name: asdict(c) for c in t.checks}}
        for t in workload.tables
    ]
    plan = {"engine": database.engine, "connection": database.connection, "tables": tables}
    _write(folder / "plan.json", json.dumps(plan | {"threads": database.threads}))
    return Job([str(Path(__file__).resolve().with_name("floor.py")), "plan.json"], json.loads, 0)


# dbt has no built-in test for these three kinds.
DBT_MACROS = """
{% test in_range(model, column_name, low, high) %}
select {{ column_name }} from {{ model }}
where {{ column_name }} not between {{ low }} and {{ high }}
{% endtest %}

{% test regex(model, column_name, pattern) %}
select {{ column_name }} from {{ model }} where
{% if target.type == 'duckdb' %} not regexp_matches({{ column_name }}, '{{ pattern }}')
{% else %} {{ column_name }} !~ '{{ pattern }}' {% endif %}
{% endtest %}

{% test row_count(model, low, high) %}
select count(*) from {{ model }} having count(*) not between {{ low }} and {{ high }}
{% endtest %}
"""


def _dbt_test(check: Check) -> Json:
    arguments: Json = {
        "accepted_values": {"values": check.values},
        "range": {"low": check.low, "high": check.high},
        "regex": {"pattern": check.pattern},
        "relationships": {"to": f"source('bench', '{check.parent}')", "field": "id"},
        "row_count": {"low": check.low, "high": check.high},
    }.get(check.kind, {})  # type: ignore[assignment]
    test = "in_range" if check.kind == "range" else check.kind
    return {test: {"name": check.name, "arguments": arguments}}


def _by_column(checks: list[Check], key: str, translate: Callable[[Check], Json]) -> Json:
    """Nest the checks as dbt and Soda 4 do: under their column, or else under the table."""
    groups: dict[str, list[Json]] = {}
    for check in checks:
        groups.setdefault(check.column, []).append(translate(check))
    return {key: groups.pop("", []), "columns": [{"name": c, key: v} for c, v in groups.items()]}


def dbt(workload: Workload, database: Database, folder: Path) -> Job:
    if database.engine == "duckdb":
        read_only = {"access_mode": "read_only"}
        _write_profile(folder, database, config_options=read_only, disable_transactions=True)
    else:
        _write_profile(folder, database, autocommit=True)
    tables = {c.parent: {} for t in workload.tables for c in t.checks if c.parent}  # type: Json
    tables |= {t.name: _by_column(t.checks, "data_tests", _dbt_test) for t in workload.tables}
    listed = [{"name": name, **tests} for name, tests in tables.items()]
    source = {"name": "bench", "schema": database.schema, "tables": listed}
    _write(folder / "dbt_project.yml", {"name": "bench", "profile": "bench"})
    _write(folder / "models" / "sources.yml", {"sources": [source]})
    _write(folder / "macros" / "tests.sql", DBT_MACROS)

    def read(output: str) -> Verdicts:
        events = [json.loads(line) for line in output.splitlines()]
        results = [e["data"] for e in events if e["info"]["name"] == "LogTestResult"]
        return {r["name"]: r["status"] == "pass" for r in results if r["status"] != "error"}

    lean = "--no-write-json --no-populate-cache --log-level-file none --log-format json"
    return Job(["test", "--profiles-dir", ".", *lean.split()], read, 1)


def _soda3_check(check: Check) -> Json:
    column, invalid = check.column, f"invalid_count({check.column}) = 0"
    forms: dict[str, tuple[str, Json]] = {
        "not_null": (f"missing_count({column}) = 0", {}),
        "unique": (f"duplicate_count({column}) = 0", {}),
        "accepted_values": (invalid, {"valid values": check.values}),
        "range": (invalid, {"valid min": check.low, "valid max": check.high}),
        "regex": (invalid, {"valid regex": check.pattern}),
        "relationships": (f"values in ({column}) must exist in {check.parent} (id)", {}),
        "row_count": (f"row_count between {check.low} and {check.high}", {}),
    }
    line, keys = forms[check.kind]
    no_samples = {} if check.kind == "row_count" else {"samples limit": 0}
    return {line: {"name": check.name, **keys, **no_samples}}


def _soda_connection(database: Database, path: str, user: str) -> Json:
    """The two Sodas differ in what they call the DuckDB file and the PostgreSQL user."""
    names = {"path": path, "user": user, "dbname": "database"}
    renamed = {names.get(key, key): value for key, value in database.connection.items()}
    return renamed | ({"read_only": True} if database.engine == "duckdb" else {})


def soda3(workload: Workload, database: Database, folder: Path) -> Job:
    source = {"type": database.engine, **_soda_connection(database, "path", "username")}
    checks = {f"checks for {t.name}": list(map(_soda3_check, t.checks)) for t in workload.tables}
    _write(folder / "source.yml", {"data_source bench": source})
    _write(folder / "checks.yml", checks)
    # Soda 3 takes its telemetry switch only from this file, under the home folder.
    _write(folder / ".soda" / "config.yml", {"send_anonymous_usage_stats": False})

    def read(_: str) -> Verdicts:
        report = folder / "results.json"
        results = json.loads(report.read_bytes())["checks"]
        report.unlink()
        return {r["name"]: r["outcome"] == "pass" for r in results if r["outcome"]}

    arguments = ["scan", "-d", "bench", "-c", "source.yml", "-srf", "results.json", "checks.yml"]
    return Job(arguments, read, 2, {"HOME": str(folder)})


# Soda 4's command line takes one contract per process; its Python API takes them all at once.
SODA4_SCRIPT = """
import glob, json
from soda_core.common.yaml import ContractYamlSource, DataSourceYamlSource
from soda_core.contracts.contract_verification import ContractVerificationSession

verified = ContractVerificationSession.execute(
    [ContractYamlSource.from_file_path(path) for path in sorted(glob.glob("contracts/*.yml"))],
    data_source_yaml_sources=[DataSourceYamlSource.from_file_path("source.yml")],
)
results = [r for contract in verified.contract_verification_results for r in contract.check_results]
print(json.dumps({r.check.name: r.is_passed for r in results if r.is_passed or r.is_failed}))
"""


def soda4(workload: Workload, database: Database, folder: Path) -> Job:
    prefix = "bench/main" if database.engine == "duckdb" else "bench/bench/public"

    def translate(check: Check) -> Json:
        parent = {"dataset": f"{prefix}/{check.parent}", "column": "id"}
        between = {"greater_than_or_equal": check.low, "less_than_or_equal": check.high}
        forms: dict[str, tuple[str, Json]] = {
            "not_null": ("missing", {}),
            "unique": ("duplicate", {}),
            "accepted_values": ("invalid", {"valid_values": check.values}),
            "range": ("invalid", {"valid_min": check.low, "valid_max": check.high}),
            "regex": ("invalid", {"valid_format": {"name": "format", "regex": check.pattern}}),
            "relationships": ("invalid", {"valid_reference_data": parent}),
            "row_count": ("row_count", {"threshold": {"must_be_between": between}}),
        }
        kind, keys = forms[check.kind]
        return {kind: {"name": check.name, **keys}}

    login = _soda_connection(database, "database", "user")
    _write(folder / "source.yml", {"type": database.engine, "name": "bench", "connection": login})
    for table in workload.tables:
        checks = _by_column(table.checks, "checks", translate)
        contract = {"dataset": f"{prefix}/{table.name}", **checks}
        _write(folder / "contracts" / f"{table.name}.yml", contract)
    _write(folder / "verify.py", SODA4_SCRIPT)
    return Job(["verify.py"], json.loads, 0)


def _writable(database: Database, folder: Path) -> Database:
    """History is written into a DuckDB file, so that gets a copy."""
    if database.engine != "duckdb":
        return database
    copy = shutil.copyfile(str(database.connection["path"]), folder / "bench.duckdb")
    return replace(database, connection={"path": str(copy)})


def tablehealth(workload: Workload, database: Database, folder: Path, **on_each: Json) -> Job:
    database = _writable(database, folder)

    def translate(check: Check) -> Json:
        keys: dict[str, Json] = {
            "accepted_values": {"values": check.values},
            "range": {"min": check.low, "max": check.high},
            "regex": {"pattern": check.pattern},
            "relationships": {"to": f"{database.schema}.{check.parent}", "to_column": "id"},
            "row_count": {"min": check.low, "max": check.high},
        }
        column = {"column": check.column} if check.column else {}
        own = column | keys.get(check.kind, {})
        return {"name": check.name, "type": check.kind, **own, **on_each}

    tables = [
        {"table": f"{database.schema}.{t.name}", "checks": list(map(translate, t.checks))}
        for t in workload.tables
    ]
    _write_profile(folder, database)
    settings = {"concurrency": database.threads} if database.proxy else {}
    _write(folder / "tablehealth.yml", {"profile": "bench", **settings, "tables": tables})
    return _tablehealth_run(folder)


def imported(workload: Workload, database: Database, folder: Path) -> Job:
    """tablehealth in dbt's project, with no file of its own."""
    dbt(workload, database, folder)
    _write_profile(folder, _writable(database, folder))
    return _tablehealth_run(folder)


def _tablehealth_run(folder: Path) -> Job:
    def read(output: str) -> Verdicts:
        judged = [r for r in json.loads(output)["results"] if r["status"] in ("passing", "failing")]
        return {r["check"]: r["status"] == "passing" for r in judged}

    folders = ["--project-dir", str(folder), "--profiles-dir", str(folder)]
    return Job(["run", *folders, "--format", "json"], read, 1)


TOOLS = {
    "floor": Tool(floor, "python", "duckdb==2.0.1 psycopg[binary]==3.3.11"),
    "dbt": Tool(
        dbt,
        "dbt",
        "dbt-core==1.12.0 dbt-core-experimental-parser==2.0.0a4 "
        "dbt-duckdb==1.12.0 dbt-postgres==1.11.0 duckdb==2.0.1",
        parses=True,
    ),
    "soda3": Tool(soda3, "soda", "soda-core-duckdb==3.5.6 soda-core-postgres==3.5.6", "python3.11"),
    "soda4": Tool(soda4, "python", "soda-duckdb==4.28.0 soda-postgres==4.28.0 duckdb==2.0.1"),
    "tablehealth": Tool(tablehealth),
    "imported": Tool(imported, parses=True),
    "windowed": Tool(partial(tablehealth, window={"column": "created_at", "last": "1d"})),
}
