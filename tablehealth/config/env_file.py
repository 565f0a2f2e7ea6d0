"""A `.env` file, read as dbt reads it. No message quotes a line, which may hold a secret."""

import re
from collections import ChainMap
from io import StringIO

from dotenv.parser import parse_stream
from dotenv.variables import parse_variables

from tablehealth.config.yaml_file import MOST_BYTES
from tablehealth.errors import ConfigError, LimitError, Location

# Also as cmd, PowerShell and YAML write it, or after the byte order mark of a second file.
_ASSIGNMENT = re.compile(
    r"[\s\ufeff]*(?:export +|setx? +|\$env:)?([\w.-]+) *(?:=|:(?!\S*[/=]))", re.I
)


def with_env_file(shell: dict[str, str], text: str, label: str) -> dict[str, str]:
    """The shell's variables win, also where a value of the file uses one."""
    stored: dict[str, str] = {}
    known, size = ChainMap(shell, stored), 0
    for name, value, (written, line), _ in parse_stream(StringIO(text, newline=None)):
        blank_lines = written[: len(written) - len(written.lstrip())].count("\n")
        at = Location(label, line + blank_lines)
        if "\0" in written:  # PowerShell's `>>` appends UTF-16.
            raise ConfigError("the file is not UTF-8 text", "Save it as UTF-8.", at)
        meant = _ASSIGNMENT.match(written)
        # Passed over, its variable would fall back on a default unseen.
        if meant and (name != meant[1] or value is None) and meant[1] not in shell:
            fix = "Write it as `NAME=value`, and close its quotes."
            raise ConfigError("the line doesn't set a variable", fix, at)
        if name and value is not None:
            pieces = [each.resolve(known) for each in parse_variables(value)]
            if (size := size + sum(map(len, pieces))) > MOST_BYTES:
                raise LimitError(f"the values expand to over {MOST_BYTES >> 20} MB", at=at)
            stored[name] = "".join(pieces)
    return dict(known)
