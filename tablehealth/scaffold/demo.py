"""A sample shop. Its history is real: the checks run on each day's data with the clock set back."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb

from tablehealth.errors import ConfigError
from tablehealth.project import Project
from tablehealth.scaffold.starter import writing

DAYS = 21

_TABLES = """
create table customers as
select i as id, 'customer' || i || '@example.com' as email,
    ['DE', 'FR', 'NO', 'SE', 'US'][1 + i % 5] as country
from range(1, 501) as series(i);
create table orders (id bigint, customer_id bigint, status text, amount decimal(10, 2),
    ordered_at timestamp, channel text);
create table payments (order_id bigint, amount decimal(10, 2), ordered_at timestamp);
"""
_A_DAY = """
insert into orders
select {first} + i, 1 + hash({first} + i) % 500, ['placed', 'shipped', 'returned'][1 + i % 3],
    5 + hash({first} - i) % 20000 / 100, timestamp '{day}' - to_minutes(1 + i * 7),
    ['web', 'web', 'web', 'app', 'app', 'phone'][1 + (hash({first} * 7 + i) % 6)::int]
from range(180) as series(i);
"""
_PAYMENTS = "insert into payments select id, amount, ordered_at from orders where id >= {first}"
_THE_APP_LOSES_ORDERS = """
delete from orders where channel = 'app' and ordered_at::date = '{day}' and id % 10 > 0
"""
_PAYMENTS_JOB_BROKE = 1  # Days ago.
# By how many days ago each happened.
_INCIDENTS = {
    12: "update orders set status = 'SHIPPED' where id % 400 = 1",
    10: "update orders set status = lower(status)",
    3: "delete from customers where id in (17, 256)",
    1: "update customers set email = replace(email, '@', ' at ') where id % 125 = 0",
    0: "alter table customers rename country to country_code",
}


def write_demo(directory: Path) -> Project:
    """Return the project, with today's data loaded and not yet checked."""
    with writing():
        if directory.exists() and any(directory.iterdir()):
            raise ConfigError(f"{directory} is not empty", "Name another folder, or remove it.")
        shutil.copytree(Path(__file__).with_name("demo_project"), directory, dirs_exist_ok=True)
    today = now = datetime.now(UTC)
    # The user's own dbt variables must not point the demo at a real warehouse.
    project = Project.load(
        directory, profiles_dir=directory, profile="shop", target="dev", clock=lambda: now
    )
    with duckdb.connect(directory / "shop.duckdb") as database:
        database.execute(_TABLES)
        project.create_user("admin@example.com", "admin")  # It gets the login of whoever runs this.
        for days_ago in range(DAYS, -1, -1):
            now = today - timedelta(days=days_ago)
            first = 1 + (DAYS - days_ago) * 180
            database.execute(_A_DAY.format(first=first, day=f"{now:%Y-%m-%d %H:%M}"))
            if days_ago in _INCIDENTS:
                database.execute(_INCIDENTS[days_ago])
            if not days_ago:
                database.execute(_THE_APP_LOSES_ORDERS.format(day=now.date() - timedelta(days=1)))
            if loaded := days_ago > _PAYMENTS_JOB_BROKE:
                database.execute(_PAYMENTS.format(first=first))
            project.record("build", "payments", status="success" if loaded else "failure")
            if days_ago:
                project.record("build", "customers")
                project.record("build", "orders")
                project.tick()
    return project
