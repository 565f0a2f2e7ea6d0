"""Clients, tokens, and what a stranger can cause."""

import getpass
from datetime import UTC, datetime

import pytest
import requests

from tablehealth.history.clients import TRIGGER_SCOPE, Client
from tablehealth.history.credentials import Credential
from tablehealth.remote import TOKEN_PATH, TRIGGER_PATH
from tablehealth.server.allowance import Allowance
from tablehealth.server.roster import VAIN_LOOK_UPS_A_DAY, Roster
from tests.server.running import COUNT, statuses
from tests.warehouses import on


def test_a_new_client_signs_in_at_once_and_is_out_at_once_when_revoked(shop):
    project = shop.project.load()
    client = project.create_client("passing through", TRIGGER_SCOPE)
    issued = shop.sign_in(client)
    token = issued.json()["access_token"]
    assert issued.headers["Cache-Control"] == "no-store"
    assert (issued.json()["token_type"], issued.json()["expires_in"]) == ("Bearer", 3600)
    assert statuses(shop.trigger("fine", token=token)) == ["PASSED"]
    project.revoke_client(client.client_id)
    assert shop.trigger("fine", token=token).status_code == 401
    assert "access_token" not in shop.sign_in(client).json()
    assert statuses(shop.trigger("fine")) == ["PASSED"]


def test_a_token_needs_the_scope(shop):
    client = shop.project.load().create_client("two", ["SCOPE_ENTITY_READ", TRIGGER_SCOPE])
    token = shop.sign_in(client, scope="SCOPE_ENTITY_READ").json()["access_token"]
    reply = shop.trigger("fine", token=token)
    assert (reply.status_code, reply.json()["error"]) == (403, "insufficient_scope")


def test_nothing_that_is_stored_opens_the_door(shop):
    table = f"{shop.warehouse.schema}_tablehealth.tablehealth_clients"
    (row,) = shop.warehouse.sql(f"select * from {table} where name = 'first'")
    assert shop.client.client_secret not in str(row)
    assert shop.sign_in(shop.client, client_secret=row[3]).status_code in (401, 429)
    assert [shop.trigger("fine", token=row[n]).status_code for n in (0, 3)] == [401, 401]
    bare = requests.post(shop.url + TRIGGER_PATH, data="not even JSON")
    assert (bare.status_code, bare.headers["WWW-Authenticate"][:6]) == (401, "Bearer")


@pytest.mark.parametrize(
    ("form", "error"),
    [
        ({"grant_type": "password"}, "unsupported_grant_type"),
        ({"grant_type": None}, "invalid_request"),
        ({"scope": ["a", "b"]}, "invalid_request"),
        ({"scope": "SCOPE_ENTITY_READ"}, "invalid_scope"),
    ],
)
def test_a_bad_token_request_gets_its_oauth_error(shop, form, error):
    reply = shop.sign_in(shop.client, **form)
    assert (reply.status_code, reply.json()["error"]) == (400, error)


def test_failures_are_throttled_cost_no_statement_and_lock_out_no_known_client(shop):
    def attempt(client_id, secret):
        headers = {"X-Forwarded-For": "192.0.2.7"}  # As a proxy on loopback names its caller.
        form, login = {"grant_type": "client_credentials"}, (client_id, secret)
        return requests.post(shop.url + TOKEN_PATH, data=form, auth=login, headers=headers)

    log, known = shop.warehouse.server.log, shop.client.client_id
    before = log.read_bytes().count(b"tablehealth_clients")
    replies = [attempt(name, "guess") for name in [known, "admin"] * 5 + [known]]
    assert [each.status_code for each in replies] == [401] * 10 + [429]
    assert replies[0].json()["error"] == "invalid_client"
    assert 0 < int(replies[-1].headers["Retry-After"]) <= 60
    assert log.read_bytes().count(b"tablehealth_clients") == before
    assert attempt(known, shop.client.client_secret).status_code == 200


def test_made_up_ids_wake_the_warehouse_only_a_few_times_a_day():
    stored, reads = {}, []
    roster = Roster(lambda: reads.append(1) or dict(stored))
    for _ in range(3):
        roster.sign_in(f"th_{0:024}", "guess")
    assert len(reads) == 1
    for number in range(100):
        roster.sign_in(f"th_{number:024}", "guess")
    assert len(reads) == VAIN_LOOK_UPS_A_DAY
    client = Client(f"th_{999:024}", "new", (), "admin", datetime.now(UTC))
    stored[client.client_id] = Credential(client, "")
    roster.refresh()
    assert roster.active(client.client_id) == client


def test_an_allowance_counts_from_the_uses_that_it_granted():
    now = 0
    allowance = Allowance(1, 5, lambda: now)
    waits = []
    for now, key in (0, "a"), (3, "a"), (3, "b"), (5, "a"), (7, "b"), (8, "b"):  # noqa: B007
        waits.append(allowance.take(key))
    assert waits == [0, 2, 0, 0, 1, 0]


@on("duckdb")
def test_the_client_commands(project):
    project.configure(COUNT)
    assert "no client yet" in project.cli("client", "list").stdout
    made = project.json("client", "create", "airflow", "--scope", TRIGGER_SCOPE)
    listing = project.cli("client", "list").stdout + str(project.json("client", "list"))
    assert made["client_id"] in listing
    assert made["client_secret"] not in listing
    assert "trigger nothing" in project.cli("client", "create", "b", "--scope=SCOPE_TRIGER").stdout
    for words, told in {
        f"create airflow --scope {TRIGGER_SCOPE}": "already a client",
        "create c": "needs a scope",
        "create c --scope trigger": "not a scope",
        f"create ;c --scope {TRIGGER_SCOPE}": "can't be a client's name",
        "revoke airflo": "Did you mean `airflow`?",
    }.items():
        refused = project.cli("client", *words.split())
        assert (refused.exit_code, told in refused.stderr) == (2, True)
    assert made["client_id"] in project.cli("client", "revoke", "airflow").stdout

    project.load().create_user("boss@example.com", "admin", logins=["not-" + getpass.getuser()])
    for words in "list", "revoke b", f"create c --scope {TRIGGER_SCOPE}":
        assert "only an admin can" in project.cli("client", *words.split()).stderr
