"""`check add` and `check edit` change one thing in a file, and no other byte."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tablehealth.config.yaml_edit import YamlText, flow
from tablehealth.config.yaml_file import read_strictly
from tablehealth.errors import ConfigError
from tests.alerts.shop import make
from tests.warehouses import on

ADD = "add t type=range column=x min=0 name=new"
NEW = "- name: new\n  type: range\n  column: x\n  min: 0\n"
INLINE = "{name: new, type: range, column: x, min: 0}"
OLD = """\
    # Ours.
    tables:
    -   table: t   # The orders.
        checks:
        -   name: old   # Keep.
            type: sql
            query: |
                select 1 where false

        # More to come.
        -   {name: "flat",   type: row_count, max: 5}  # Été.

    # The end.
"""


def indented(text, spaces):
    return textwrap.indent(text, " " * spaces)


CASES = {
    "after the last": (OLD, ADD, ("# Été.\n", "# Été.\n" + indented(NEW, 4))),
    "after a block of text": (
        "tables:\n  - table: t\n    checks:\n      - type: sql\n"
        "        query: |\n          select 1 where false\n\n# End.\n",
        ADD,
        ("false\n", "false\n" + indented(NEW, 6)),
    ),
    "no checks yet": (
        "tables:\n- table: t\n  owner: me  # Me.",
        ADD,
        ("# Me.", "# Me.\n  checks:\n" + indented(NEW, 4).rstrip()),
    ),
    "blank checks": (
        "tables:\n- checks:  # None.\n  table: t\n",
        ADD,
        ("# None.\n", "# None.\n" + indented(NEW, 4)),
    ),
    "empty brackets": ("tables: [{table: t, checks: [ ]}]\n", ADD, ("[ ]", f"[ {INLINE}]")),
    "between braces": ("tables: [{table: t}]\n", ADD, ("t}", f"t, checks: [{INLINE}]}}")),
    "no tables yet": (
        "tables:\n#  - table: orders\n",
        ADD,
        ("tables:\n", "tables:\n  - table: t\n    checks:\n" + indented(NEW, 6)),
    ),
    "no such key": (
        "timezone: UTC\n",
        ADD,
        ("UTC\n", "UTC\ntables:\n  - table: t\n    checks:\n" + indented(NEW, 6)),
    ),
    "a rename": (OLD, "edit t old --name other", ("name: old ", "name: other ")),
    "a block of text": (
        OLD,
        "edit t old query=select(1)",
        ("|\n            select 1 where false", "select(1)"),
    ),
    "a new key": (OLD, "edit t old severity=warn", ("false\n", "false\n        severity: warn\n")),
    "inline keys": (
        OLD,
        "edit t flat min=0 --unset name",
        ('name: "flat",   type: row_count, max: 5', "type: row_count, max: 5, min: 0"),
    ),
    "the last key": (OLD, "edit t flat --unset max", (", max: 5", "")),
}


@on("duckdb")
@pytest.mark.parametrize(("before", "words", "change"), CASES.values(), ids=CASES)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_only_the_check_changes(warehouse, project, before, words, change, encoding, newline):
    def saved(text):
        return text.replace("\n", newline).encode(encoding)

    make(warehouse, "fail")
    before = "profile: shop\n" + textwrap.dedent(before)
    project.write("tablehealth.yml", saved(before))
    done = project.cli("check", *words.split())
    assert done.exit_code == 0, done.stderr
    assert before.count(change[0]) == 1
    assert (project.path / "tablehealth.yml").read_bytes() == saved(before.replace(*change))


@given(st.text().filter(lambda text: "\0" not in text))
def test_any_text_is_read_back_as_it_was(text):
    assert read_strictly(f"a: {flow(text)}\nb: [{flow(text)}]".encode(), "f") == {
        "a": text,
        "b": [text],
    }


@on("duckdb")
def test_the_verdict_comes_at_once_and_a_rename_evaluates_nothing(warehouse, project):
    make(warehouse, "fail")
    project.configure(tables={"u": []})
    added = project.cli(
        "check",
        "add",
        "t",
        "{type: accepted_values, column: x}",
        "--values",
        "[1, 2]",
        "--reason",
        "It's: #1",
    )
    assert (
        added.exit_code,
        added.stdout.startswith("FAILING  t: accepted_values x\n  Reason    It's: #1"),
    ) == (0, True)
    assert "Nobody was told" not in added.stdout
    renamed = project.load().edit_check("t", "accepted_values x", {"name": "known"})
    assert (renamed.results, [r.check for r in project.load().history("t").results]) == (
        [],
        ["known"],
    )
    assert project.cli("check", "edit", "t", "known", "column=y").exit_code == 3


@on("duckdb")
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("add tt type=row_count", "there is no table `shop_data.tt`"),
        ("add u type=range column=x", "it needs `min`, `max` or both"),
        ("add u type=row_count minn=1", "Did you mean `min`?"),
        ("add u type=row_count name=mine", "already has this check"),
        ("add u type=row_count min=3 name=twin", "has another check with the name"),
        ("add u type=sql query=drop", "the SQL was refused"),
        ("add u", "the check has no keys"),
        ("add u {type}", "the check has no keys"),
        ("add u type=row_count checks=5", "unknown key `checks`"),
        ("add u type=row_count tables=[a]", "unknown key `tables`"),
        ("add u type=row_count min=9 tags=a,b", "Write several as `tags='[a, b]'`"),
        ("add u row_count", "is not a key with a value"),
        ("add t type=unique column=x", "shared through a YAML anchor"),
        ("edit v shared min=2", "shared through a YAML anchor"),
        ("edit u twin --unset max", "has no `max` to remove"),
        ("edit u twin", "nothing to change"),
    ],
)
def test_a_mistake_leaves_the_file_alone(warehouse, project, words, message):
    before = """\
profile: shop
tables:
  - {table: t, checks: &both [{name: shared, type: row_count}]}
  - {table: v, checks: *both}
  - {table: u, checks: [{name: twin, type: row_count}]}
"""
    project.write("tablehealth.yml", before)
    done = project.cli("check", *words.split())
    assert (done.exit_code, (project.path / "tablehealth.yml").read_text()) == (2, before)
    assert message in done.stderr


def edited(before, key, value):
    text = YamlText(before.encode(), "f")
    text.remove([0], key) if value is None else text.set([0], key, value)
    return bytes(text).decode()


@pytest.mark.parametrize(
    ("before", "key", "value", "after"),
    [
        ("- a: | # Q.\n    x", "b", 1, "- a: |- # Q.\n    x\n  b: 1"),
        ("- a: >+\n    x", "b", 1, "- a: >-\n    x\n  b: 1"),
        ("- a: |+\n    x\n\n", "b", 1, "- a: |+\n    x\n\n  b: 1\n"),
        ("- a: |\n    x\n  b: 1", "b", None, "- a: |\n    x\n"),
        ("- a: | # Q.\n    x # y\n", "a", 1, "- a: 1 # Q.\n"),
        ("- a: 1 # A.\n  # Why.\n  b: 2\n", "a", None, "-\n  # Why.\n  b: 2\n"),
        ("- a: 1 # A.\n  b: 2\n", "a", None, "- b: 2\n"),
        ("- {a: 1, # A.\n  b: 2, # B.\n  c: 3}", "b", None, "- {a: 1, # A.\n  c: 3}"),
        ("- {a: 1, # A.\n  b: 2}", "b", None, "- {a: 1, # A.\n  }"),
        ("- {a: 1, b: 2, # B.\n  c: 3}", "a", None, "- {b: 2, # B.\n  c: 3}"),
        (
            "- a: # A.\n  - x # X.\n  # Why.\n  - 'y' # Y.\n  b: 1\n",
            "a",
            ["y", "z"],
            "- a: # A.\n  # Why.\n  - 'y' # Y.\n  - z\n  b: 1\n",
        ),
        ("- {a: &n 1, b: *n}", "b", 2, "- {a: &n 1, b: 2}"),
    ],
)
def test_an_edit_keeps_other_values_and_their_comments(before, key, value, after):
    assert edited(before, key, value) == after


@pytest.mark.parametrize(
    ("before", "value", "why"),
    [
        ("- {a: &n 1, b: *n}", 2, "anchor"),
        ("- {a: [&n 1], b: *n}", None, "anchor"),
        ("- a:\n    b: 1 # B.\n", 2, "comments inside `a`"),
        ("- a: [1, # One.\n    2]\n", [1], "comments inside `a`"),
        ("- a: 1\n", None, "only key"),
    ],
)
def test_an_edit_that_would_reach_further_is_refused(before, value, why):
    with pytest.raises(ConfigError, match=why):
        edited(before, "a", value)
