"""Who may see and do what, as the server enforces it."""

import re

import pytest
import requests

from tablehealth.history.clients import SILENCE_SCOPE, STATUS_SCOPE
from tablehealth.server.actions import ACTIONS
from tests.pages.shop import ROLES, Visitor, a_shop
from tests.server.running import COUNT, serving
from tests.warehouses import on

PAGES = "/", "/tables/orders", "/tables/orders?tab=schema", "/map?table=raw", "/inbox", "/routing"
FORM = {"table": "orders", "check": "positive", "alert": "check_failed", "channels": "new", "on": 1}


@pytest.fixture
def shop(warehouse, project, web):
    with a_shop(warehouse, project, web) as server:
        yield server


def states(project):
    return {check.name: check for check in project.load().status("orders").tables[0].checks}


@on("postgres")
def test_a_stranger_sees_nothing_changes_nothing_and_costs_no_statement(shop, warehouse):
    stranger, log = Visitor(shop), warehouse.server.log
    before = log.read_bytes().count(warehouse.schema.encode())
    for path in (*PAGES, "/tables/absent"):
        reply = stranger.get(path)
        assert reply.url.startswith(f"{shop.url}/sign-in")
        assert not re.search("positive|example.com|failing<", reply.text)
    assert {stranger.post(path, **FORM).status_code for path in ACTIONS} == {403}
    refusals = [stranger.sign_in("admin@example.com", f"guess {n}").status_code for n in range(11)]
    assert refusals == [403] * 10 + [429]
    assert log.read_bytes().count(warehouse.schema.encode()) == before
    assert stranger.sign_in("editor@example.com", shop.passwords["admin"]).status_code == 429
    reply = stranger.sign_in(
        " ADMIN@example.com", shop.passwords["admin"] + " ", back="//x.invalid"
    )
    assert reply.url == f"{shop.url}/"
    assert re.search("HttpOnly.*SameSite=lax", reply.history[0].headers["Set-Cookie"])
    assert "unsafe" not in reply.headers["Content-Security-Policy"]


def test_each_role_can_do_what_it_may_and_no_more(shop, project):
    admin, editor, viewer = (Visitor(shop, role) for role in ROLES)
    assert [viewer.get(path).status_code for path in PAGES] == [200] * 5 + [403]
    assert [path for path in ACTIONS if viewer.post(path, **FORM).ok] == ["/inbox/read"]
    assert [p for p in ACTIONS if not editor.post(p, **FORM).ok] == list(ACTIONS)[-3:]
    refused = editor.post("/silence", table="orders", check="guarded")
    assert (refused.status_code, "admin@example.com" in refused.text) == (403, True)
    assert admin.post("/silence", table="orders", check="guarded", reason="why", until="1d").ok
    assert editor.post("/unsilence", table="orders", check="guarded").status_code == 403
    silence = states(project)["guarded"].silence
    assert (silence.by, silence.reason, bool(silence.until)) == ("admin@example.com", "why", True)
    assert admin.post("/silence", table="orders", check="absent").status_code == 404
    assert admin.post("/silence", **FORM, until="soon").status_code == 400
    assert "<h1>Not found" in admin.get("/absent", headers={"Accept": "text/html"}).text
    assert admin.post("/routing", **FORM, to="nobody").status_code == 400


@on("duckdb")
def test_a_form_from_elsewhere_is_refused_and_a_visit_ends_with_its_password(shop, project):
    admin, editor, viewer = (Visitor(shop, role) for role in ROLES)
    for forged in (
        {"csrf": ""},
        {"csrf": admin.csrf()},
        {"csrf": "é"},
        {"headers": {"Sec-Fetch-Site": "cross-site"}},
    ):
        assert editor.post("/silence", **FORM, **forged).status_code == 403
    login = {"email": "admin@example.com", "password": shop.passwords["admin"]}
    assert requests.post(f"{shop.url}/sign-in", login).status_code == 403
    assert states(project)["positive"].state == "failing"
    project.load().revoke_user("editor@example.com")
    project.load().create_user("viewer@example.com", "viewer")
    cookies = admin.http.cookies.get_dict()
    admin.post("/sign-out")
    assert requests.get(shop.url, cookies=cookies).url.endswith("/sign-in")
    assert {each.get("/").url for each in (editor, viewer)} == {f"{shop.url}/sign-in"}


@on("duckdb")
def test_the_link_of_open_signs_in_once(warehouse, project, monkeypatch):
    monkeypatch.setenv("BROWSER", "true")
    project.configure(COUNT)
    with serving(project, "--open", "--no-tick") as server:
        path = server.wait_for_log(r"/sign-in\?invitation=\S+")[0]
        first = Visitor(server)
        assert "Not yet evaluated" in first.get(path).text
        assert "Only a user has an inbox" in first.get("/inbox").text
        assert Visitor(server).get(path).status_code == 403


@on("postgres")
def test_the_api_is_behind_scopes_and_leaves_protected_checks_alone(shop, project):
    def client(scope):
        token = shop.sign_in(project.load().create_client(scope, scope)).json()["access_token"]
        headers = {"Authorization": f"Bearer {token}"}
        return lambda path, **body: requests.request(
            "POST" if body else "GET",
            f"{shop.url}/api/v1/{path}",
            json=body or None,
            headers=headers,
        )

    reader, silencer = client(STATUS_SCOPE), client(SILENCE_SCOPE)
    check = {"table": "orders", "check": "positive"}
    refused = [
        requests.get(f"{shop.url}/api/v1/status"),
        silencer("status"),
        reader("silence", **check, reason="noisy"),
        silencer("silence", table="orders", check="guarded", reason="noisy"),
        silencer("silence", **check, reason=" "),
        silencer("silence", **check, reson="noisy"),
        reader("status?table=absent"),
    ]
    assert [each.status_code for each in refused] == [401, 403, 403, 403, 400, 400, 404]
    assert reader("status?table=orders").json()["tables"][0]["marker"] == "1 check failing"
    assert silencer("silence", **check, reason="noisy").json()["changed"]
    assert states(project)["positive"].silence.by == f"the client {SILENCE_SCOPE}"
    assert silencer("unsilence", **check).ok
    assert silencer("never-stale", table="orders").ok
    (table,) = reader("status?table=orders").json()["tables"]
    assert (table["marker"], table["never_stale"]) == ("Not yet evaluated", True)
