"""One meaning for a regular expression on every warehouse.

The syntax is RE2's. Whatever engines would read differently without complaint is spelled out
here in a form that they all read alike.
"""

import re
import warnings
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import accumulate, pairwise

MOST_CHARACTERS = 10_000

_WORD, _SPACE = "0-9A-Za-z_", " \\t\\n\\r\\f\v"  # Java reads the escape `\v` as a class.
_CLASSES = {
    r"\d": "0-9",
    r"\w": _WORD,
    r"\s": _SPACE,
    "[:alnum:]": "0-9A-Za-z",
    "[:alpha:]": "A-Za-z",
    "[:blank:]": r" \t",
    "[:digit:]": "0-9",
    "[:graph:]": "!-~",
    "[:lower:]": "a-z",
    "[:print:]": " -~",
    "[:punct:]": r"!-/:-@\[-`{-~",
    "[:space:]": _SPACE,
    "[:upper:]": "A-Z",
    "[:word:]": _WORD,
    "[:xdigit:]": "0-9A-Fa-f",
}
_ESCAPE = r"\\(?:x[0-9a-fA-F]{2}|x\{[0-9a-fA-F]{1,6}\}|u[0-9a-fA-F]{4}|[pP]\{\w+\}|[pP]\w|.)"
_QUANTIFIER = re.compile(r"[*+?]|\{[\d,]+\}")
_QUOTED = re.compile(r"\\Q(.*?)(?:\\E|\Z)|\\.", re.DOTALL)
_FOR_PYTHON = {r"\z": r"\Z", r"\p": "p", r"\P": "p"}  # Which only checks the syntax.
_MEMBER = re.compile(rf"\[:\^?\w+:\]|{_ESCAPE}|.", re.DOTALL)
_TOKEN = re.compile(
    rf"\[\^?+\]?+(?:\[:\^?\w+:\]|\\.|[^\]\\])*+\]|\(\?P?<\w+>|\(\?.|\{{(?:\d+,?\d*|,\d+)\}}|{_ESCAPE}|.",
    re.DOTALL,
)


def portable(pattern: str, *, full: bool, spellings: Mapping[str, str]) -> str:
    """Rewrite a pattern for a function that searches. Raises ValueError if it is not valid."""
    if len(pattern) > MOST_CHARACTERS:
        raise ValueError(f"a pattern can have at most {MOST_CHARACTERS:,} characters")
    ignore_case, tokens = _read(pattern)
    if full:
        tokens = ("^", "(?:", *tokens, ")", "$")
    return "".join(spellings.get(token, token) for token in (*["(?i)"] * ignore_case, *tokens))


@lru_cache(maxsize=1024)
def keeps_to_a_line(pattern: str) -> bool:
    """Whether nothing in it but a negated class could match a line break, or the text's edge."""
    tokens = (token for token in _read(pattern)[1] if not token.startswith("[^"))
    return not any(re.search(r"[\x00-\x1f]|\\[0-9A-Za-z]", token) for token in tokens)


def is_anchored(pattern: str) -> bool:
    """Whether it can match only at the start of a text."""
    tokens = _read(pattern)[1]
    depths = accumulate(token.startswith("(") - (token == ")") for token in tokens)
    return tokens[:1] == ("^",) and ("|", 0) not in zip(tokens, depths, strict=True)


@lru_cache(maxsize=1024)
def _read(pattern: str) -> tuple[bool, tuple[str, ...]]:
    leading = re.match(r"\(\?[is]+\)", pattern)
    flags = leading[0] if leading else ""
    unquoted = _QUOTED.sub(lambda m: m[0] if m[1] is None else re.escape(m[1]), pattern)
    found = _TOKEN.findall(unquoted, len(flags))
    tokens = tuple(_rewrite(token, dot_all="s" in flags) for token in found)
    if any(_QUANTIFIER.fullmatch(a) and b == "+" for a, b in pairwise(tokens)):
        raise ValueError("a `+` can't follow another quantifier")
    for_python = re.sub(_ESCAPE, lambda m: _FOR_PYTHON.get(m[0][:2], m[0]), "".join(tokens))
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(for_python)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a valid pattern: {getattr(error, 'msg', error)}") from None
    # Laziness changes which text matches, never whether any does, and POSIX has none.
    eager = (b for a, b in pairwise(("", *tokens)) if not (b == "?" and _QUANTIFIER.fullmatch(a)))
    return "i" in flags, tuple(eager)


def _rewrite(token: str, *, dot_all: bool) -> str:
    if token == ".":
        return r"(?:.|\n)" if dot_all else r"[^\n]"
    if token.startswith("(?"):
        if token != "(?:" and not re.fullmatch(r"\(\?P?<\w+>", token):
            raise ValueError(
                f"`{token}` doesn't work on every warehouse. Look-around is not supported, and "
                "the flags `(?i)` and `(?s)` must come first. An `expression` check can use it."
            )
        return "(?:"
    if token.startswith("{,"):
        return "{0" + token[1:]
    if token.startswith("[") and len(token) > 1:
        opening = "[^" if token.startswith("[^") else "["
        return opening + "".join(_members(token[len(opening) : -1])) + "]"
    if token.lower() in _CLASSES:
        return f"[{'^' * token[1].isupper()}{_CLASSES[token.lower()]}]"
    return r"\z" if token == r"\Z" else _character(token)


def _members(inside: str) -> Iterator[str]:
    members = _MEMBER.findall(inside)
    for before, member, after in zip(["", *members], members, [*members[1:], ""], strict=False):
        if member in _CLASSES:
            yield _CLASSES[member]
        elif member.startswith("[:"):
            raise ValueError(f"`{member}` is not a known class. Negate one as `[^[:alpha:]]`.")
        elif member in ("[", "&") or (member == "-" and {before, after} & _CLASSES.keys()):
            yield "\\" + member
        else:
            yield _character(member)


def _character(token: str) -> str:
    if token == r"\v":
        return "\v"
    if re.fullmatch(r"\\\d", token):
        raise ValueError("back-references don't work on every warehouse. Use an `expression`.")
    if re.fullmatch(r"\\[xu].+", token):  # PostgreSQL would read any number of digits.
        return re.escape(chr(int(token[2:].strip("{}"), 16)))
    return token
