"""The trigger call's path, body and reply."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from authlib.integrations.requests_client import OAuth2Session

from tablehealth import remote
from tablehealth.history.clients import SCOPES
from tablehealth.remote import TOKEN_PATH, TRIGGER_PATH
from tests.server.conftest import CELL
from tests.server.running import statuses
from tests.warehouses.base import wait_for

FINE = {"synq_path": {"path": "fine"}}


def entry(shop, table, **changes):
    place = {"host": "localhost", "database": "postgres", "schema": shop.warehouse.schema}
    return {"postgres_table": {**place, "table": table, **changes}}


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_an_oauth_library_gets_a_token_and_sees_each_status(shop, method):
    login, orders = (shop.client.client_id, shop.client.client_secret), entry(shop, "orders")
    with OAuth2Session(*login, token_endpoint_auth_method=method) as session:
        session.fetch_token(shop.url + TOKEN_PATH, grant_type="client_credentials")
        reply = session.post(shop.url + TRIGGER_PATH, json={"entity_ids": [orders]})
    assert statuses(reply) == ["PASSED", "FAILED", "ERROR", "SKIPPED"]
    assert CELL not in reply.text
    assert reply.json()["results"][3]["previous_status"] is None
    recorded = shop.project.load().history("orders", "positive").results[0]
    failed = reply.json()["results"][1]
    assert failed["sql_test_result"].pop("executed_at").endswith("Z")
    assert failed == {
        "status": "DATACHECK_STATUS_FAILED",
        "message": recorded.observed,
        "sql_test_result": {
            "sql_test_id": "positive",
            "entity_ids": [orders | {"entity_id": "orders"}],
            "rows_count": 2,
            "execution_id": recorded.run_id,
            "error_message": recorded.observed,
        },
    }
    assert shop.project.state()["after builds"].state == "not_evaluated"


def test_a_call_in_camel_case_is_answered_in_it(shop):
    table = {"postgresTable": entry(shop, "FINE")["postgres_table"], "entityId": "ignored"}
    reply = shop.post(json={"entityIds": [table, FINE], "includeAfterRun": True, "rejudge": None})
    (result,) = reply.json()["results"]
    assert result["sqlTestResult"]["entityIds"] == [table | {"entityId": "fine"}]
    assert reply.json().keys() == {"results", "entitiesWithoutRuns"}


def test_two_calls_that_race_for_an_interval_judge_it_once(shop):
    warehouse, loads = shop.warehouse, f"{shop.warehouse.schema}.loads"
    with ThreadPoolExecutor(2) as pool, warehouse.connect() as holder, holder.transaction():
        holder.execute(f"lock table {loads}")
        calls = [pool.submit(shop.trigger, "loads") for _ in range(2)]
        wait_for(lambda: len(warehouse.sql("select 1 from pg_locks where not granted")) == 2)
    replies = sorted((each.result() for each in calls), key=statuses)
    assert list(map(statuses, replies)) == [["FAILED"], ["SKIPPED"]]
    (judged,), (skipped,) = (each.json()["results"] for each in replies)
    assert skipped["previous_status"] == "DATACHECK_STATUS_FAILED"
    assert len(shop.project.load().history("loads").results) == 1
    (prediction,) = judged["monitor_result"]["predictions"]
    assert prediction.keys() == {"status", "message", "value", "expected", "field", "segment"}
    assert (prediction["status"], prediction["segment"], prediction["value"]) == (
        judged["status"],
        "DE",
        1,
    )

    login = {"client_id": shop.client.client_id, "client_secret": shop.client.client_secret}
    assert remote.trigger(shop.url, "loads", **login).exit_code() == 1
    warehouse.sql(f"insert into {loads} select l.* from {loads} l, generate_series(1, 5)")
    assert statuses(shop.trigger("loads")) == ["SKIPPED"]
    repaired = remote.trigger(shop.url, "loads", rejudge=True, **login)
    assert (repaired.exit_code(), repaired.results[0].predictions[0].value) == (0, 6)


def test_tables_without_on_demand_checks_get_no_results_and_a_reason(shop):
    reply = shop.trigger("nightly", "bare").json()
    assert reply["results"] == []
    assert reply["message"] == "No check on nightly, bare has `schedule: ondemand`."
    assert [(each["entity_path"], each["reason"]) for each in reply["entities_without_runs"]] == [
        ("nightly", "NO_RUN_REASON_NOT_ON_DEMAND"),
        ("bare", "NO_RUN_REASON_NO_CHECKS"),
    ]


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({"table": "ordrs"}, "Did you mean `orders`?"),
        ({"host": "elsewhere.invalid"}, "elsewhere.invalid"),
        ({"database": "other"}, "Every field must be as in the profile."),
    ],
)
def test_an_unknown_table_is_named_and_nothing_runs(shop, changes, told):
    before = shop.project.load().history("fine").results
    reply = shop.trigger("fine", entry(shop, **{"table": "orders", **changes}))
    assert reply.status_code == 404
    assert told in reply.json()["message"]
    assert shop.project.load().history("fine").results == before


@pytest.mark.parametrize(
    ("body", "told"),
    [
        pytest.param(b"", "not JSON", id="empty"),
        pytest.param(b"[" * 100_000, "not JSON", id="deep"),
        pytest.param(
            b'{"entity_ids": [{"synq_path": {"path": "\\ud800"}}]}', "not JSON", id="half"
        ),
        ([], "expected an object"),
        ({}, "entity_ids: Field required"),
        ({"entity_ids": []}, "at least 1"),
        ({"entity_ids": [FINE] * 1_001}, "at most 1000"),
        ({"entity_ids": [{}]}, "exactly one of"),
        ({"entity_ids": [FINE | {"duckdb_table": {"schema": "a", "table": "b"}}]}, "exactly one"),
        ({"entity_ids": [{"mysql_table": {}}]}, "use one of snowflake_table"),
        ({"entity_ids": [{"duckdb_table": {"table": "b"}}]}, "duckdb_table.schema: Field required"),
        ({"entity_ids": [FINE], "rejuge": True}, "rejuge: unknown key"),
        ({"entity_ids": [FINE], "rejudge": "no"}, "valid boolean"),
    ],
)
def test_a_bad_body_is_explained(shop, body, told):
    reply = shop.post(data=body if isinstance(body, bytes) else json.dumps(body))
    assert reply.status_code == 400
    assert told in reply.json()["message"]


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_may_have_a_megabyte_and_a_thousand_entries(shop, chunked):
    def send(size):
        body = json.dumps({"entity_ids": [FINE] * 1_000}).ljust(size).encode()
        return shop.post(data=iter([body[:999], body[999:]]) if chunked else body)

    assert statuses(send(2**20)) == ["PASSED"]
    refused = send(2**20 + 1)
    assert refused.status_code == 413
    assert refused.json() == {"message": "a body can have at most 1,048,576 bytes"}


def test_what_needs_no_token_tells_nothing_and_loads_nothing(shop):
    assert requests.get(shop.url + "/healthz").json() == {"status": "ok"}
    page = requests.get(shop.url + "/docs").text
    assert TRIGGER_PATH in page
    assert not re.search(r"<script|src=|//", page)
    anchors = re.findall(r'href="#(\w+)"', page)
    assert set(anchors) == set(re.findall(r'id="(\w+)"', page))
    for path, status in ("/absent", 404), (TRIGGER_PATH, 405):
        reply = requests.get(shop.url + path)
        assert (reply.status_code, list(reply.json())) == (status, ["message"])


def test_schemathesis_finds_no_server_error(shop, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", shop.url + "/openapi.json"]
    command += ["--checks", checks, "--phases=fuzzing", "--max-examples=40", "--seed=1"]
    token = shop.sign_in(shop.project.load().create_client("fuzz", SCOPES)).json()["access_token"]
    command += ["--header", f"Authorization: Bearer {token}", "--generation-database=none"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Tested: 7" in done.stdout
