"""A small dbt shop with people, a failing table and markup in every text, on a real server."""

import re
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import requests

from tests.alerts.shop import hook, make, notifications
from tests.manifests import Artifacts
from tests.server.running import serving

MARKUP = '<img src=x onerror="document.title=1"> & </textarea>'
POSITIVE = {"name": "positive", "reason": MARKUP, "type": "range", "column": "x", "min": 0}
GUARDED = {"name": "guarded", "type": "row_count", "protected": True}
ROLES = "admin", "editor", "viewer"


@contextmanager
def a_shop(warehouse, project, web):
    project.now = datetime.now(UTC) - timedelta(days=40)
    channels = {"old": hook(web, "/old"), "new": hook(web, "/new")}
    route = {"alert": "check_failed", "channels": ["old", "inbox"], "to": "editor@example.com"}
    dbt = Artifacts(project, notifications=notifications(channels, route))
    raw = dbt.model("raw", checks=[POSITIVE])
    orders = dbt.model(
        "orders",
        raw,
        checks=[POSITIVE, GUARDED, {"name": MARKUP, "type": "not_null", "column": "x"}],
        tags=[MARKUP],
    )
    dbt.model("report", orders, checks=[POSITIVE], config={"meta": {"owner": MARKUP}})
    for name, verdict in ("raw", "pass"), ("orders", "fail"), ("report", "pass"):
        make(warehouse, verdict, name)
    loaded = dbt.write().load()
    passwords = {role: loaded.create_user(f"{role}@example.com", role).password for role in ROLES}
    loaded.protect("orders", "guarded")
    loaded.record("build", "raw")
    project.now = datetime.now(UTC) - timedelta(hours=3)
    loaded.record("build", "report")
    loaded.run()
    web.take()
    with serving(project, "--no-tick") as server:
        server.passwords = passwords
        yield server
        assert not [each for each in (*passwords.values(), "bug") if each in server.log]


class Visitor:
    """Keeps its cookie, as a browser does."""

    def __init__(self, server, role=None):
        self.url, self.http = server.url, requests.Session()
        if role:
            assert self.sign_in(f"{role}@example.com", server.passwords[role]).ok

    def get(self, path, **options):
        return self.http.get(self.url + path, **options)

    def csrf(self, page="/"):
        return re.search(r'name="csrf" value="(\w+)"', self.get(page).text)[1]

    def post(self, path, headers=None, **form):
        form = {"csrf": self.csrf(), **form}
        return self.http.post(self.url + path, form, headers=headers)

    def sign_in(self, email, password, **form):
        return self.post("/sign-in", email=email, password=password, **form)
