"""Past each limit comes a refusal with its place, within a cap on memory and processor time."""

import re
import resource

import pytest

from docs.generate import DOCS
from tablehealth.checks import bounded_jinja, patterns
from tablehealth.checks.kinds import reconcile
from tablehealth.config import tables, yaml_file
from tablehealth.monitors import readings, watch
from tablehealth.server import request
from tests.test_config import HEAD

ONE = HEAD + "      - {type: row_count}\n"
DOUBLING = "{%% set n = namespace(a=%s) %%}{%% for _ in range(99) %%}%s{%% endfor %%}{{ n.a }}"
STEPS, CHARACTERS = "the Jinja takes over 500,000 steps", "the Jinja makes over 10,000,000 char"


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (700 << 20, 700 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def capped(project, files):
    for name, content in {"tablehealth.yml": ONE, **files}.items():
        project.write(name, (content() if callable(content) else content).encode())
    process = project.start("compile", preexec_fn=cap)
    return *process.communicate(), process.returncode


def aliases(copies, levels):
    lines = (f"  a{n + 1}: &a{n + 1} [{f'*a{n}, ' * copies}]\n" for n in range(levels))
    return "vars:\n  a0: &a0 [x]\n" + "".join(lines)


FILES = {
    "size": ("checks/a.yml", lambda: "#" * (33 << 20), ": the file is over 32 MB"),
    "nesting": ("checks/a.yml", lambda: "a: " + "[" * 99 + "]" * 99, ":1: nested more than 64"),
    "nesting by aliases": ("checks/a.yml", aliases(1, 2_000), ":64: nested more than 64"),
    "aliases": ("checks/a.yml", aliases(9, 12), ":8: aliases expand to over 1,000,000 values"),
    "aliases in dbt's file": ("dbt_project.yml", aliases(9, 12), ":8: aliases expand"),
    "aliases in profiles": ("profiles.yml", aliases(9, 12), ":8: aliases expand"),
    "aliases of long text": (
        "checks/a.yml",
        lambda: f"vars:\n  a: &a {'x' * 10**6}\n  b: [{'*a, ' * 9_000}]",
        ":3: aliases expand to over 32 MB",
    ),
    "values": ("checks/a.yml", lambda: f"a: [{'b,' * 10**7}]", ":1: the file has over 1,000,000"),
    "checks": (
        "tablehealth.yml",
        lambda: HEAD + "      - &a {type: row_count}\n" + "      - *a\n" * 100_000,
        ":4: the files have over 100,000 checks",
    ),
    "mistakes": (
        "tablehealth.yml",
        lambda: HEAD + "      - {type: row_cont}\n" * 20_000,
        ":1005: reading stopped here, after 1,000 mistakes",
    ),
    "a pattern": (
        "tablehealth.yml",
        lambda: HEAD + f"      - {{type: regex, column: a, pattern: '{'[' * 10**6}'}}",
        ":5: `pattern`: a pattern can have at most 10,000 characters",
    ),
    "variables of .env": (".env", "A=12345678\n" + "A=${A}${A}\n" * 99, ":23: the values expand"),
}


@pytest.mark.parametrize(("name", "content", "words"), FILES.values(), ids=FILES)
def test_a_file_past_a_limit(offline, name, content, words):
    stdout, stderr, code = capped(offline, {name: content})
    assert (code, stdout) == (2, "")
    assert name + words in stderr


RUNAWAYS = {
    "{% set a = [1] * 9999 %}{% for _ in a %}{% for _ in a %}{% endfor %}{% endfor %}": STEPS,
    "{% for _ in range(99999) %}{% set a = 'x' * 9999999 %}{% endfor %}": STEPS,
    "{% for _ in range(99999) %}" + "x" * 9_999 + "{% endfor %}": CHARACTERS,
    "{% set a = 'x' * 9999999999 %}": CHARACTERS,
    "{% set a = 9999999999 * [1] %}": CHARACTERS,
    "{% set a = 9 ** (9 ** 9) %}": "the Jinja makes a number of over",
    "{{ 'x' | center(width=9999999999) }}": CHARACTERS,
    "{{ 'x'.ljust(9999999999) }}": CHARACTERS,
    DOUBLING % ("9", "{% set n.a = n.a * n.a %}"): "the Jinja makes a number of over",
    DOUBLING % ("'x'", "{% set n.a = n.a ~ n.a %}"): CHARACTERS,
    DOUBLING % ("'x'", "{% set n.a = n.a + n.a %}"): CHARACTERS,
    DOUBLING % ("'xx'", "{% set n.a = n.a | replace('x', n.a) %}"): CHARACTERS,
    DOUBLING % ("'xx'", "{% set n.a = n.a.join(n.a) %}"): CHARACTERS,
    DOUBLING % ("'x'", "{% set n.a %}{{ n.a }}{{ n.a }}{% endset %}"): CHARACTERS,
    DOUBLING % ("[1]", "{% do n.a.extend(n.a) %}"): CHARACTERS,
    DOUBLING % ("[1]", "{% set n.a = [n.a, n.a] %}"): CHARACTERS,
    "{{ var('itself') }}": "the Jinja nests too deeply",
}


def test_jinja_that_runs_away(offline):
    entries = "".join(f"  - table: |\n      {jinja}\n" for jinja in RUNAWAYS)
    text = f"""profile: shop\nvars: {{itself: "{{{{ var('itself') }}}}"}}\ntables:\n{entries}"""
    _, stderr, code = capped(offline, {"tablehealth.yml": text})
    assert code == 2
    for number, words in enumerate(RUNAWAYS.values()):
        assert f"tablehealth.yml:{4 + 2 * number}: {words}" in stderr


def test_a_macro_that_runs_away_is_not_tried_for_each_of_its_checks(offline):
    macro = "{% macro m(n=40) %}{% if n %}{% do m(n - 1), m(n - 1) %}{% endif %}{% endmacro %}"
    checks = HEAD + "      - {type: m}\n" * 500
    told = capped(offline, {"macros/m.sql": macro, "tablehealth.yml": checks})
    assert told == ("", f"tablehealth.yml:5: {STEPS}\n  Does a loop run away?\n", 2)


def test_large_ordinary_input_is_within_the_limits(offline):
    values = ", ".join(f"value_{n}" for n in range(50_000))
    loop = "{% for n in range(5000) %}c{{ n }} is null{{ ' or ' if not loop.last }}{% endfor %}"
    checks = [
        f"{{type: accepted_values, column: a, values: [{values}]}}",
        f"{{type: not_null, columns: [{', '.join(f'd{n}' for n in range(1_500))}]}}",
        f'{{type: expression, expression: "{loop}"}}',
    ]
    files = {
        "tablehealth.yml": HEAD + "".join(f"      - {check}\n" for check in checks),
        "macros/a.sql": "{% macro a() %}{% endmacro %}\n" * 100_000 + "{#" * 100_000,
        "checks/a.yml": f"vars: {{a: {'9' * 5_000}}}",
    }
    stdout, stderr, code = capped(offline, files)
    assert (code, stderr) == (0, "")
    assert all(each in stdout for each in ("'value_49999'", '"d1499"', "c4999 is null)"))


@pytest.mark.parametrize(
    ("words", "limit"),
    [
        ("YAML nesting", yaml_file.MOST_DEPTH),
        ("YAML values", yaml_file.MOST_VALUES),
        ("Size of a YAML", yaml_file.MOST_BYTES >> 20),
        ("Checks in", tables.MOST_CHECKS),
        ("Steps", bounded_jinja.MOST_STEPS),
        ("Output", bounded_jinja.MOST_CHARACTERS),
        ("`pattern`", patterns.MOST_CHARACTERS),
        ("Groups", reconcile.MOST_GROUPS),
        ("Segments |", watch.MOST_SEGMENTS),
        ("Segments times", readings.MOST_POINTS),
        ("Entries", request.MOST_ENTRIES),
    ],
)
def test_the_page_states_the_limit(words, limit):
    (row,) = (row for row in (DOCS / "limits.md").read_text().splitlines() if f"| {words}" in row)
    assert re.search(rf"\| {limit:,}(?!,?\d)", row)
