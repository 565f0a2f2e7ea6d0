"""What people do on the pages, in Chromium against a real server."""

import re
from datetime import UTC, datetime

from playwright.sync_api import expect

from tests.alerts.shop import CHECK, make
from tests.manifests import Artifacts
from tests.pages.shop import MARKUP
from tests.warehouses import on

expect.set_options(timeout=15_000)


def sign_in(page, shop, role, path="/"):
    page.goto(shop.url + path)
    page.get_by_label("Email").fill(f"{role}@example.com")
    page.get_by_label("Password").fill(shop.passwords[role])
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def check(page, name):
    return page.get_by_role("article", name=name, exact=True)


def press(where, name):
    where.get_by_role("button", name=name, exact=True).click()


def test_an_editor_finds_a_failing_table_and_silences_its_check(page, shop):
    sign_in(page, shop, "editor")
    tables = page.get_by_role("rowheader")
    expect(tables).to_have_text([re.compile(name) for name in ("orders", "raw", "report")])
    page.get_by_role("searchbox").fill("FAILING")
    expect(tables).to_have_count(1)
    tables.get_by_role("link").click()
    expect(page.locator(".banner")).to_contain_text(re.compile(r"1 of 3 checks is failing\s+since"))
    positive = check(page, "positive")
    expect(positive).to_contain_text("1 of 1 row")
    expect(positive.get_by_role("img", name="Failing rows")).to_be_visible()
    positive.get_by_text("SQL", exact=True).click()
    expect(positive.locator("pre")).to_contain_text("orders")
    press(positive, "Silence")
    expect(positive).to_contain_text("editor@example.com")
    expect(page.locator(".banner")).to_have_count(0)
    press(positive, "Un-silence")
    expect(positive).to_contain_text("Not yet evaluated")

    guarded = check(page, "guarded")
    expect(guarded).to_contain_text("Only an admin may silence or change it: admin@example.com")
    expect(guarded.get_by_role("button")).to_have_count(0)
    positive.locator("[name=check]").evaluate("field => field.value = 'guarded'")
    press(positive, "Silence")
    expect(page.get_by_role("alert")).to_contain_text("Only an admin can silence a protected check")
    page.get_by_role("link", name="Go back").click()
    expect(guarded).to_contain_text("Passing")
    page.get_by_role("link", name="Schema").click()
    expect(page.get_by_role("row", name="integer")).to_contain_text("positive")


@on("postgres")
def test_the_next_alert_follows_an_admins_routing_into_the_inbox(
    page, shop, warehouse, project, web
):
    sign_in(page, shop, "admin", "/routing")
    failed = page.get_by_role("form", name="A check starts failing")
    failed.get_by_label("old webhook").uncheck()
    failed.get_by_label("new webhook").check()
    failed.get_by_label("The admins").check()
    press(failed, "Save")
    expect(failed).to_contain_text("Set by admin@example.com")
    press(failed, "Send a test")
    expect(page.get_by_role("status").first).to_contain_text("Sent a test by new")
    assert [each.path for each in web.take()] == ["/new"]
    make(warehouse, "fail", "report")
    project.now = datetime.now(UTC)
    project.run()
    assert [(each.path, len(each.json["alerts"])) for each in web.take()] == [("/new", 1)]
    press(failed, "Reset to the files")
    expect(failed.get_by_label("old webhook")).to_be_checked()

    page.get_by_role("link", name="Inbox, 1 unread").click()
    expect(page.get_by_role("article")).to_contain_text(
        re.compile(r"Failing: \S*report: positive\s+Unread")
    )
    press(page, "Mark all as read")
    expect(page.get_by_role("link", name="Inbox, 0 unread")).to_be_visible()
    expect(page.get_by_role("article")).not_to_contain_text("Unread")


@on("postgres")
def test_both_lenses_and_the_side_panel_by_keyboard(page, shop):
    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("each => each === document.activeElement"):
                return page.keyboard.press("Enter")
        raise AssertionError(f"{target} is out of the keyboard's reach")

    sign_in(page, shop, "editor", "/map")
    boxes, panel = page.locator(".drawing a"), page.get_by_role("complementary")
    expect(boxes).to_contain_text(["raw Checks passing", "orders 1 check failing", "report Checks"])
    expect(page.locator(".link")).to_have_count(2)
    tab_to(boxes.nth(1))
    tab_to(check(panel, "positive").get_by_role("button", name="Silence", exact=True))
    expect(boxes.nth(1)).to_contain_text("Checks passing")
    tab_to(page.get_by_role("link", name="Freshness"))
    expect(boxes).to_contain_text(["raw Stale", "orders Unknown", "report Fresh"])
    boxes.first.click()
    expect(panel).to_contain_text("Updated 40 days")
    press(panel, "Mark as never stale")
    expect(boxes.first).to_contain_text("Never stale")


@on("postgres")
def test_on_a_phone_markup_is_text_and_an_open_page_asks_for_nothing(page, shop):
    page.set_viewport_size({"width": 360, "height": 700})
    page.clock.install()
    sign_in(page, shop, "editor")
    page.goto(f"{shop.url}/tables/orders")
    press(check(page, MARKUP), "Silence")
    expect(page.get_by_role("status")).to_contain_text(MARKUP)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    for path in "/", "/tables/orders", "/tables/orders?tab=schema", "/map?table=report", "/inbox":
        page.goto(shop.url + path, wait_until="networkidle")
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("main img")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        loaded = len(asked)
        page.clock.run_for("01:00:00")
        assert len(asked) == loaded
    assert all(url.startswith(shop.url) for url in asked)


@on("duckdb")
def test_a_large_report_opens_from_the_disk_in_light_and_dark(page, warehouse, project, tmp_path):
    dbt = Artifacts(project)
    hub = dbt.model("hub", checks=[CHECK])
    for number in range(100):
        dbt.model(f"spoke_{number}", hub, checks=[CHECK] if number == 99 else None)
    for name in ("hub", "spoke_99"):
        make(warehouse, "fail", name)
    dbt.write().run()
    project.cli("report", tmp_path / "report")
    page.goto((tmp_path / "report/index.html").as_uri())
    page.get_by_role("link", name="Data map").click()
    tiles = page.get_by_role("region", name="Lineage").get_by_role("link")
    expect(tiles).to_have_count(101)
    page.get_by_role("searchbox").fill("hub")
    tiles.click()
    expect(page.get_by_role("complementary")).to_contain_text("1 check failing")
    expect(page.locator(".drawing a.failing")).to_have_count(2)
    expect(page.locator(".canvas")).to_contain_text(re.compile(r"without \d+ further tables"))
    for scheme, colour in ("light", "rgb(245, 246, 248)"), ("dark", "rgb(16, 19, 24)"):
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", colour)
