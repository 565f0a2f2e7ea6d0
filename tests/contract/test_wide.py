"""A table with as many columns as a warehouse may allow in one result."""

from tablehealth.warehouse.registry import adapter_class
from tests.projects import summary

KINDS = [
    ({"type": "not_null"}, None),
    ({"type": "unique"}, 1),
    ({"type": "range", "min": 1, "max": 2}, 3),
    ({"type": "accepted_values", "values": [1, 2]}, 3),
]


def test_a_thousand_columns_with_a_check_on_each(warehouse, project):
    columns = {f"c{n}": KINDS[n % len(KINDS)] for n in range(1_000)}
    second = tuple(2 if n % 7 else bad for n, (_, bad) in enumerate(columns.values()))
    warehouse.table("t", dict.fromkeys(columns, "integer"), [(1,) * len(columns), second])
    checks = (check | {"column": name} for name, (check, _) in columns.items())
    project.configure(*checks, limits={"checks_per_table": len(columns)})

    run = project.run()
    expected = [("passing", 0) if n % 7 else ("failing", 1) for n in range(len(columns))]
    assert (summary(run.results), run.record_error) == (expected, None)
    assert [check.state for check in project.state().values()] == [state for state, _ in expected]
    most = adapter_class(warehouse.output["type"]).limits.select_columns
    assert len(project.load().compile(connect=True).statements) <= 1 + 2 * len(columns) // most
    assert len(project.load().rows("t", "unique c21").columns) == len(columns)
