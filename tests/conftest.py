import os
import re
from fnmatch import fnmatch

import pytest
from hypothesis import HealthCheck, settings

from tablehealth.warehouse.registry import adapter_class
from tablehealth.warehouse.session import TAG
from testbeds import loopback_only
from testbeds.postgres import throwaway_postgres
from tests.projects import Folder
from tests.receivers import smtp_server, web_server
from tests.warehouses import CLOUD, LOCAL, NAMES, warehouse_class
from tests.warehouses.remote import live_output

settings.register_profile(
    "seeded",
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("few", settings.get_profile("seeded"), max_examples=12)

APART = "browser", "dbt", "faults"  # Each has a make target of its own, which names its folder.

# Unusual on purpose: no verdict may depend on the server's defaults.
POSTGRES_SETTINGS = """
fsync = off
timezone = 'America/Chicago'
datestyle = 'German, DMY'
log_statement = all
"""


@pytest.fixture(scope="session")
def postgres_server():
    with throwaway_postgres(POSTGRES_SETTINGS) as server:
        yield server


def pytest_addoption(parser):
    parser.addoption("--warehouse", choices=NAMES, help="run only this warehouse's tests")
    parser.addoption("--live", metavar="TARGET", help="run the contract suite on a real target")


def pytest_configure(config):
    remote = config.option.live or config.option.warehouse in CLOUD
    settings.load_profile("few" if remote else "seeded")
    if config.option.live:
        live_output(config.option.live)  # Now, while the environment is still the user's.
    else:
        loopback_only.guard()


def pytest_ignore_collect(collection_path, config):
    """tests/NAME/ is for one cloud warehouse, and is run only when that is asked for."""
    folder = collection_path.relative_to(config.rootpath).parts[1:2]
    if folder and folder[0] in APART and f"tests/{folder[0]}" in " ".join(config.args):
        return None
    if config.option.live:
        return True if folder and folder != ("contract",) else None
    if config.option.warehouse in CLOUD:
        return True if folder and folder[0] not in ("contract", config.option.warehouse) else None
    return True if folder and folder[0] in (*CLOUD, *APART) else None


def pytest_generate_tests(metafunc):
    chosen = any(m.args[0] == "warehouse" for m in metafunc.definition.iter_markers("parametrize"))
    if "warehouse" in metafunc.fixturenames and not chosen:
        option = metafunc.config.option
        name = live_output(option.live)["type"] if option.live else option.warehouse
        metafunc.parametrize("warehouse", [name] if name else LOCAL, indirect=True)


def pytest_collection_modifyitems(config, items):
    def reason(item, cases):
        return next((why for case, why in cases.items() if fnmatch(item.name, f"{case}*")), None)

    absent = []
    for item in items:
        if name := getattr(item, "callspec", None) and item.callspec.params.get("warehouse"):
            bed = warehouse_class(name)
            if reason(item, bed.lacks):
                absent.append(item)
            elif (gap := reason(item, bed.gaps)) and not config.option.live:
                item.add_marker(pytest.mark.xfail(reason=gap))
    config.hook.pytest_deselected(items=absent)
    items[:] = [item for item in items if item not in absent]


@pytest.fixture
def warehouse(request, monkeypatch):
    """An empty schema on each warehouse in turn. `@on("postgres")` narrows that."""
    bed = warehouse_class(request.param, live=request.config.option.live)(request)
    adapter, sent = adapter_class(request.param), []
    execute = adapter.execute

    def recording(self, connection, sql, **options):
        rows = execute(self, connection, sql, **options)
        if sql.startswith(TAG):
            sent.append(sql)
        return rows

    monkeypatch.setattr(adapter, "execute", recording)
    yield bed
    try:
        bed.audit(sent)
    finally:
        bed.close()


@pytest.fixture
def project(tmp_path, warehouse):
    return Folder(tmp_path / "project", warehouse.output)


@pytest.fixture
def offline(tmp_path):
    """A project whose warehouse is not there."""
    return Folder(tmp_path / "project", {"type": "duckdb", "path": "absent.duckdb"})


@pytest.fixture(autouse=True)
def _own_environment(request, monkeypatch, tmp_path):
    """Keep the developer's own dbt profiles and variables out of reach."""
    live = request.config.option.live
    steering = re.compile("DBT_(ENGINE_)?(TARGET|PROFILE|PROJECT)" if live else "DBT_|PG")
    for name in list(filter(steering.match, os.environ)):
        monkeypatch.delenv(name)
    if not live:  # A real sign-in may keep its tokens there.
        monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TABLEHEALTH_TRACEBACK", "1")
    monkeypatch.chdir(tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped under CI: {report.longrepr}"
    return report


@pytest.fixture
def web():
    with web_server() as server:
        yield server


@pytest.fixture
def mailbox():
    with smtp_server() as server:
        yield server
