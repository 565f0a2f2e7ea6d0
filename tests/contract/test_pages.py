"""What the pages read and record, on each warehouse."""

from datetime import timedelta

from tests.alerts.shop import CHECK, make

ME = "admin@example.com"


def test_a_tables_past_and_an_override_outlive_a_prune(warehouse, project):
    make(warehouse, "fail")
    project.configure(CHECK)
    project.load().create_user(ME, "admin")
    project.load().override_routes("check_failed", channels="inbox", to="admins")
    project.load().record("build", "t")
    board = project.load().board()
    (details,), (schema,) = board.details(["t"]), board.schemas(["t"])
    assert [each.failing_rows for each in details.checks["positive"].results] == [1]
    assert [each.status for each in details.work] == ["success"]
    assert [column.checks for column in schema.columns] == [["positive"]]
    assert (board.freshness["t"].verdict, board.unread(ME)) == ("fresh", 1)
    assert [each.check for each in project.load().inbox(ME).alerts] == ["positive"]
    project.now += timedelta(days=9)
    assert project.load().prune("1d").rows
    assert project.load().routing().kinds[0].override.by == ME
    assert project.load().board().unread(ME) == 1
    project.now += timedelta(days=90)
    assert project.load().board().unread(ME) == 0
