"""`suggest` on each warehouse."""

from datetime import timedelta

from tablehealth.warehouse.session import Session
from tests.projects import NOON

ORDERS = {
    "id": "integer",
    "customer_id": "integer",
    "order": "text",
    "unit price": "double precision",
    "1st_code": "text",
    "created_at": "timestamptz",
    "due_on": "date",
    "paid": "boolean",
    "fee": "decimal(10,2)",
}


def test_suggest_scans_twice_and_its_checks_pass(warehouse, project, monkeypatch):
    warehouse.table("customers", {"id": "integer"}, [1, 2, 3, 3])
    times = (NOON - timedelta(hours=4 * n + 1) for n in range(60))
    rows = [
        (n, n % 3 + 1, ("web", "it's")[n % 2], 10.5 + n, None, at, at.date(), True, -n)
        for n, at in enumerate(times)
    ]
    warehouse.table("orders", ORDERS, rows)
    project.configure(tables={"orders": [], "customers": []})
    sent, query = [], Session.query
    monkeypatch.setattr(
        Session, "query", lambda s, sql, *a, **k: sent.append(sql) or query(s, sql, *a, **k)
    )

    profile = project.load().profile("orders")

    assert sum(sql.count(f".{warehouse.quote('orders')}") for sql in sent) == profile.scans == 2
    assert profile.column("1st_code").nulls == profile.rows == sum(profile.days.values()) == 60
    assert (profile.column("unit price").max, profile.column(warehouse.stored("fee")).min) == (
        69.5,
        -59,
    )
    assert profile.column(warehouse.stored("order")).values == {"it's": 30, "web": 30}

    suggested = project.load().suggest("orders", write=True)

    assert [each.assertion.lower() for each in suggested.suggestions] == [
        "id is unique and never null",
        "customer_id is found in id of customers",
        "customer_id, created_at, unit price, fee, order are never null, tolerating 6",
        "created_at gets a newer value every 2d, with 4 hours 48 minutes of grace",
        "unit price is between 0 and 500",
        "order is one of it's, web",
    ]
    assert [each.status for each in suggested.written.results] == ["passing"] * 6
