"""Plant secrets and a cell, provoke errors, and search all that is printed, sent or stored."""

import re
from datetime import timedelta

import pytest

from tablehealth import ConfigError
from tests.alerts.shop import ALL, notifications
from tests.warehouses import on
from tests.warehouses.remote import free_port

SECRET, CELL = "zq7xv0kw", "buyer@example.com"
PLANTED = re.compile("zq7x|v0kw|buyer", re.IGNORECASE)
CAST = "cast(email as integer)"
DAILY = {"type": "monitor", "time_column": "seen", "interval": "1d"}
CHECKS = {
    "expression": {"type": "expression", "expression": f"{CAST} > 0", "gate": True},
    "where": {"type": "not_null", "column": "x", "where": f"{CAST} > 0"},
    "sum": {"type": "metric", "aggregate": f"sum({CAST})", "min": 0},
    "text": {"type": "metric", "aggregate": "max(email)", "min": 0},
    "list": {"type": "metric", "aggregate": "array_agg(email)", "min": 0},
    "json": {"type": "expression", "expression": "cast(email as json) is null"},
    "zone": {"type": "expression", "expression": "timezone(email, now()) is null"},
    "part": {"type": "expression", "expression": "date_part(email, seen) > 0"},
    "pattern": {"type": "expression", "expression": "'a' ~ ('(' || email)"},
    "rows": {"type": "sql", "query": "select email from {{ this }}"},
    "subquery": {"type": "expression", "expression": "email = (select email from {{ this }})"},
    "unique": {"type": "unique", "column": "email"},
    "values": {"type": "accepted_values", "column": "email", "values": ["other"]},
    "regex": {"type": "regex", "column": "email", "pattern": "^x"},
    "range": {"type": "range", "column": "email", "min": 0},
    "parent": {"type": "relationships", "column": "email", "to": "t", "to_column": "x"},
    "reconcile": {"type": "reconcile", "aggregate": "min(email)", "to": "t", "to_where": "x < 0"},
    "freshness": {"type": "freshness", "column": "email", "interval": "1d"},
    "monitor": DAILY | {"aggregate": "max(email)"},
    "monitor cast": DAILY | {"aggregate": f"sum({CAST})", "schedule": "ondemand"},
    "monitor max": DAILY | {"metric": "max", "column": "email"},
    "macro": {"type": "counted"},
}
REPORTS = ("-v", "--junit", "out/junit.xml", "--markdown", "out/summary.md")
COMMANDS = [
    *(("run", *REPORTS), ("run",), ("trigger", "t"), ("tick",), ("debug",), ("validate",)),
    *(("status", "t"), ("history", "t"), ("compile", "--cost"), ("backtest", "t", "monitor")),
    *(("routes", "test", "--send"), ("publish", "t", "--to", "t"), ("report", "out/pages")),
    ("check", "add", "t", "type=expression", f"expression={CAST} > 1"),
]


def printed(project, commands):
    for words in commands:
        for form in "text", "json":
            project.now += timedelta(minutes=1)
            yield project.cli(*words, "--format", form).output


def assert_clean(texts):
    assert [
        text[max(0, m.start() - 200) : m.end()] for text in texts if (m := PLANTED.search(text))
    ] == []


@pytest.fixture
def planted(warehouse, project, web, monkeypatch):
    yesterday = (project.now - timedelta(days=1)).replace(tzinfo=None)
    warehouse.table(
        "t", {"x": "integer", "email": "text", "seen": "timestamp"}, [(1, CELL, yesterday)] * 2
    )
    monkeypatch.setenv("DBT_ENV_SECRET_A", SECRET)
    secret, closed = "{{ env_var('DBT_ENV_SECRET_A') }}", f"127.0.0.1:{free_port()}"
    channels = {
        "hook": {"type": "webhook", "url": f"{web.url}/hook"},
        "refusing": {"type": "webhook", "url": f"{web.url}/{secret}", "headers": {"Key": secret}},
        "closed": {"type": "webhook", "url": f"http://user:{secret}@{closed}/{secret}"},
        "slack": {"type": "slack", "token": secret, "channel": "C1", "api_url": web.url},
        "mail": {"type": "email", "host": "127.0.0.1", "port": free_port(), "user": "u"}
        | {"from": "a@example.com", "password": secret},
    }
    web.replies[f"/{SECRET}"] = [(403, f"no {SECRET}", {})] * 99
    web.replies["/chat.postMessage"] = [(200, f'{{"ok": false, "error": "{SECRET}?"}}', {})] * 99
    project.write(
        "macros/a.sql", "{% macro counted() %}{{ metric('failing', 'max(email)') }}{% endmacro %}"
    )
    checks = ({"name": name, **check} for name, check in CHECKS.items())
    project.configure(
        *checks, notifications=notifications(channels, alert=ALL), limits={"checks_per_table": 99}
    )


def test_broken_checks_and_channels_leak_nothing(planted, warehouse, project, web, tmp_path):
    texts = list(printed(project, COMMANDS))
    assert all(
        f"t: {name}" in texts[0] or f"{name};" in texts[0] or f"; {name}" in texts[0]
        for name in CHECKS
    )
    assert not [text for text in texts if "Usage:" in text]
    alerts = [each.raw.decode() for each in web.take("/hook")]
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert len(alerts) > 1
    assert len(files) > 6
    stored = str(warehouse.sql(f"select * from {warehouse.history}"))
    assert_clean([*texts, *alerts, stored, *(file.read_text(errors="replace") for file in files)])


@on("postgres")
@pytest.mark.parametrize("key", ["password", "user", "role", "port", "sslmode", "sslrootcert"])
def test_a_secret_that_fails_to_connect_is_not_shown(planted, warehouse, project, key):
    more = {"sslmode": "verify-full"} if key == "sslrootcert" else {}
    project.targets(dev=warehouse.output | more | {key: "{{ env_var('DBT_ENV_SECRET_A') }}"})
    assert project.cli("run").exit_code in (2, 3)
    assert_clean(printed(project, [("run",), ("debug",), ("status",), ("tick",)]))


FILES = {
    "a profile": (
        "profiles.yml",
        "shop:\n  target: dev\n  outputs:\n    dev:\n      type: postgres\n      host: h\n"
        f"      user: u\n      dbname: d\n      schema: s\n      password: {SECRET}\n",
    ),
    "a profile in braces": (
        "profiles.yml",
        "shop:\n  target: dev\n  outputs:\n    dev: {type: postgres, host: h, user: u, dbname: d,\n"
        f"      schema: s, port: 1, password: {SECRET}}}\n",
    ),
    "a channel": (
        "checks/a.yml",
        "notifications:\n  targets: [dev]\n  channels:\n    a:\n      type: webhook\n"
        f"      url: http://127.0.0.1/{SECRET}\n      headers:\n        Key: {SECRET}\n",
    ),
    "a channel in braces": (
        "checks/a.yml",
        "notifications:\n  targets: [dev]\n  channels:\n    a: {type: email, host: h, user: u,\n"
        f"      from: a@example.com, password: {SECRET}}}\n",
    ),
    ".env": (".env", f"A=1\nPASSWORD='{SECRET}'\n"),
}


@pytest.mark.parametrize(("name", "text"), FILES.values(), ids=FILES)
def test_no_slip_of_a_key_near_a_secret_shows_it(offline, name, text):
    offline.configure({"type": "row_count"})
    told = set()
    for place in range(text.index(SECRET) - 24, len(text)):
        slips = [text[:place] + slip + text[place:] for slip in (*",:\"'\n\t*{", ": ", "{{", " #")]
        for slipped in (text[:place] + text[place + 1 :], *slips) if place >= 0 else ():
            offline.write(name, slipped.encode())
            try:
                offline.load()
            except ConfigError as error:
                told.add(str(error))
    assert told
    assert_clean(told)
