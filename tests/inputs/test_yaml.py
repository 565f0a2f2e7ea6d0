"""The YAML reader and editor against PyYAML, and whole projects with odd values."""

from contextlib import suppress

import yaml
from hypothesis import given
from hypothesis import strategies as st

from tablehealth.checks.kinds import KINDS, kind_named
from tablehealth.config.settings import Settings
from tablehealth.config.validation import keys_of
from tablehealth.config.yaml_edit import YamlText
from tablehealth.config.yaml_file import read_strictly
from tablehealth.errors import ConfigError
from tests.inputs.fuzzing import fuzzed, soup

TEXT = soup("a", " ", "\n", "#", ": ", "- ", "'", '"', ",", "é", "{", "]", "1", most=5)
TEXT = TEXT.filter(lambda text: "\0" not in text)
TEXT = TEXT.map(lambda text: f"{text}.")
VALUE = TEXT | st.lists(TEXT, max_size=3)
KEYS = st.sampled_from("abc")
CHECKS = st.lists(st.dictionaries(KEYS, VALUE, min_size=1), min_size=1, max_size=2)
STYLES = st.fixed_dictionaries(
    {
        "default_flow_style": st.sampled_from([False, None, True]),
        "default_style": st.sampled_from([None, None, "'", "|", ">"]),
        "indent": st.sampled_from([2, 4]),
        "width": st.sampled_from([10, 80]),
        "line_break": st.sampled_from(["\n", "\r\n"]),
        "explicit_start": st.booleans(),
        "explicit_end": st.booleans(),
        "encoding": st.sampled_from(["utf-8", "utf-16-le"]),
    }
)


@fuzzed
@given(
    soup(
        *("a: ", "b: ", "query: ", "\n", "\n  ", "\n    ", "- ", "x", " -- y", "[", "]", "{", "}"),
        *(", ", "&k ", "*k", "|", ">", "'", '"', " #", "? ", "!!str ", "---", "\t", "\r", "\ufeff"),
        most=12,
    )
)
def test_what_is_read_is_what_yaml_says(text):
    def words(node):
        if isinstance(node, dict):
            return {key: words(value) for key, value in node.items()}
        if isinstance(node, list):
            return list(map(words, node))
        return [] if node in (None, "~") else node.split()

    with suppress(ConfigError, yaml.composer.ComposerError):  # It alone refuses an anchor's reuse.
        ours = read_strictly(text.encode(), "file")
        theirs = [
            each for each in yaml.load_all(text.encode(), yaml.CBaseLoader) if each and each != "~"
        ]
        assert words(ours) == words(theirs[0] if theirs else {})


@fuzzed
@given(CHECKS, STYLES, st.sampled_from(["set", "remove", "append"]), KEYS, VALUE, st.data())
def test_an_edit_changes_one_thing_or_is_refused(checks, style, edit, key, value, data):
    document = {"checks": checks, **data.draw(st.sampled_from([{}, {"last": "z"}]))}
    content = yaml.dump(document, allow_unicode=True, sort_keys=False, **style)
    text, expected = YamlText(content, "file"), yaml.load(content, yaml.CBaseLoader)
    checks = expected["checks"]
    number = data.draw(st.integers(0, len(checks) - 1))
    with suppress(ConfigError):
        if edit == "append":
            text.append((), "checks", {key: value})
            checks.append({key: value})
        elif edit == "set":
            text.set(("checks", number), key, value)
            checks[number][key] = value
        else:
            text.remove(("checks", number), key)
            del checks[number][key]
    assert yaml.load(bytes(text), yaml.CBaseLoader) == expected


ODD = st.sampled_from(
    [
        *(
            None,
            "",
            " ",
            "a",
            "a.b",
            0,
            -1,
            1,
            10**30,
            1e308,
            0.5,
            True,
            "1d",
            "36500d",
            "1ms",
            "5%",
        ),
        *(
            "0001-01-01",
            "9999-12-31 23:59:59-14:00",
            "12:00",
            "1e999",
            "{{",
            "{{ [] }}",
            "{{ {} }}",
        ),
        *(
            "{{ [[1]] }}",
            "{{ target }}",
            "{{ this }}",
            "ref('a')",
            "count(*)",
            "select 1",
            "(",
            "mon",
        ),
        *("volume", "sum", "dev", "\u202e", "~a", "Pacific/Kiritimati", "\n", "a" * 300),
    ]
)
ODD = (
    ODD
    | st.lists(ODD, max_size=2)
    | st.dictionaries(
        st.sampled_from(["column", "last", "schema", "target", "a", "channels", "routes", "email"]),
        ODD,
        max_size=2,
    )
)
NEEDED = {"column": "a", "min": 0, "values": [1], "pattern": "a", "to": "u", "to_column": "a"}
NEEDED |= {"expression": "a", "aggregate": "count(*)", "query": "select 1", "interval": "1d"}
NEEDED |= {"max_lag": "1d", "sync": "a", "metric": "volume", "time_column": "a"}


@fuzzed
@given(kind=st.sampled_from(list(KINDS)), data=st.data())
def test_odd_values_get_sql_or_a_message(offline, kind, data):
    def odd(keys, most):
        return data.draw(st.dictionaries(st.sampled_from(list(keys)), ODD, max_size=most))

    keys = keys_of(kind_named(kind))
    needed = {key: value for key, value in NEEDED.items() if key in keys}
    if kind == "monitor":
        needed = {key: needed[key] for key in ("metric", "time_column", "interval")}
    tables = [{"table": "t", "checks": [{"type": kind, **needed, **odd(keys, 2)}]}]
    offline.write(
        "tablehealth.yml", {"profile": "shop", "tables": tables, **odd(keys_of(Settings), 1)}
    )
    done = offline.cli("compile")
    assert (done.exit_code, bool(done.stderr)) in ((0, False), (2, True))
