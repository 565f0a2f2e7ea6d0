"""Routing that an admin records outranks the files', for every runner."""

from datetime import timedelta

import pytest

from tablehealth.errors import ConfigError
from tests.alerts.shop import ALL, CHECK, hook, make, notifications
from tests.warehouses import on

DAY = timedelta(days=1)
pytestmark = on("duckdb")


@pytest.fixture
def heard(warehouse, project, web):
    """Run on a new day with this verdict, and say which channels got which alert."""
    channels = {name: hook(web, f"/{name}") for name in ("old", "new")}
    project.configure(
        CHECK, notifications=notifications(channels, {"alert": ALL, "channels": "old"})
    )

    def run(verdict):
        make(warehouse, verdict)
        project.run(after=DAY)
        return [(each.path, each.json["alert"]) for each in web.take()]

    run("pass")
    return run


def test_an_override_changes_one_kind_until_it_is_reset(project, heard):
    project.load().override_routes("check_failed", channels="new")
    assert "an override by" in project.cli("routes", "test").stdout
    assert heard("fail") == [("/new", "check_failed")]
    assert heard("pass") == [("/old", "check_recovered")]
    assert project.cli("routes", "reset", "check_failed").exit_code == 0
    assert heard("fail") == [("/old", "check_failed")]


def test_switching_on_again_announces_what_is_failing_once(project, web, heard):
    project.load().override_routes("check_failed", on=False)
    assert heard("fail") == []
    assert any("An admin has switched" in each for each in project.run().notices)
    assert project.load().override_routes("check_failed", channels="new").raised == 1
    assert heard("fail") == [("/new", "check_failed")]


def test_off_is_off_for_the_kinds_that_have_a_default_route(project, heard):
    project.load().create_user("admin@example.com", "admin")
    for kind in ("check_error", "column_widened"):
        project.load().override_routes(kind, on=False)
    project.load().override_routes("check_failed", channels="new")
    assert heard("break") + heard("break") == []
    assert not project.load().try_routes(alert="column_widened").destinations
    assert [each.on for each in project.load().routing().kinds] == [True, False, False, True]


def test_an_override_whose_channel_is_gone_loses_no_alert(project, web, heard):
    project.load().override_routes("check_failed", channels="new")
    project.configure(CHECK, notifications=notifications({"old": hook(web, "/old")}))
    assert heard("fail") == [("/old", "check_failed")]
    assert "no longer have" in project.load().routing().notices[0]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"channels": "nwe"}, "no channel `nwe`"),
        ({"channels": "inbox", "to": "typo@example.com"}, "is not a user"),
        ({}, "needs a channel"),
        ({"channels": "inbox"}, "need a recipient"),
        ({"channels": "inbox", "to": "a@example.com\nBcc: b"}, "not an email address"),
    ],
)
def test_a_route_that_could_not_deliver_is_refused(project, heard, keys, cause):
    with pytest.raises(ConfigError, match=cause):
        project.load().override_routes("check_failed", **keys)


def test_an_alert_is_unread_once_and_only_until_it_is_marked(project, mailbox, heard):
    me = "Me@example.com"
    project.load().create_user(me, "admin")
    route = {"alert": ALL, "channels": ["mail", "inbox"], "to": "admins"}
    project.configure(CHECK, notifications=notifications({"mail": mailbox.channel()}, route))
    heard("fail")
    (seen,) = project.load().inbox(me).unread
    heard("pass")
    project.load().mark_read(me, seen)
    inbox = project.load().inbox(me)
    assert (len(inbox.alerts), inbox.unread) == (2, [inbox.alerts[0].id])


def test_off_and_on_again_brings_all_the_files_routes_back(project, web, heard):
    channels = {name: hook(web, f"/{name}") for name in ("pager", "chat")}
    grave = {"alert": "check_failed", "match": {"severity": "error"}, "channels": "pager"}
    rest = {"alert": "check_failed", "channels": "chat"}
    project.configure(CHECK, notifications=notifications(channels, grave, rest))
    for switch in (False, True):
        project.load().override_routes("check_failed", on=switch, channels="chat", to="owner")
    assert heard("fail") == [("/pager", "check_failed")]


def test_an_undelivered_alert_waits_quietly_while_it_is_off(project, web, heard):
    web.replies["/old"] = [(500, "", {})]
    heard("fail")
    project.load().override_routes("check_failed", on=False)
    assert not project.load().status().undelivered
    assert [each.channel for each in project.load().reset_routes("check_failed").sent] == ["old"]
