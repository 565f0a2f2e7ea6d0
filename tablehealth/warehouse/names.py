"""Names as users write them, and how they are matched with the names that a catalog stores."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

from tablehealth.errors import CheckError
from tablehealth.wording import listed

_PART = r'"(?:[^"]|"")+"|`[^`]+`|[^."`]+'
_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")


class Name(NamedTuple):
    text: str
    quoted: bool = False

    @classmethod
    def parse(cls, written: str) -> Name:
        if len(written) > 2 and written[0] == written[-1] and written[0] in '"`':
            return cls(written[1:-1].replace(written[0] * 2, written[0]), quoted=True)
        return cls(written)

    @property
    def key(self) -> str:
        """One spelling for all the ways to write this name."""
        text = self.text if self.quoted else self.text.lower()
        return '"' + text.replace('"', '""') + '"' if "." in text or '"' in text else text


def split_name(written: str) -> list[Name]:
    """Split `database.schema.table`, where the first two are optional and any may be quoted."""
    parts = [part.strip() for part in re.findall(_PART, written)]
    if not (all(parts) and re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART})){{0,2}}", written)):
        raise ValueError(f"`{written}` is not a table's name; write it as `schema.table`")
    return list(map(Name.parse, parts))


class TableName(NamedTuple):
    database: Name
    schema: Name
    table: Name

    @property
    def key(self) -> str:
        return ".".join(part.key for part in self)

    @property
    def written(self) -> str:
        """Text that `split_name` reads as this name."""
        return ".".join('"' + t.replace('"', '""') + '"' if quoted else t for t, quoted in self)


@dataclass(frozen=True)
class Identifiers:
    quote: str
    fold: Callable[[str], str]
    """What the warehouse does to a name that isn't quoted."""
    max_bytes: int = 255
    """Longer names are cut to this."""
    crosses_databases: bool = True
    """Whether SQL can name a table's database."""
    dbt_quotes_relations: bool = True
    """If dbt doesn't, a table's name means its folded form even where the exact one exists."""

    def quoted(self, stored: str) -> str:
        return self.quote + stored.replace(self.quote, self.quote * 2) + self.quote

    def qualified(self, database: str, *rest: str) -> str:
        return ".".join(map(self.quoted, (database, *rest) if self.crosses_databases else rest))

    def cut(self, text: str) -> str:
        return text.encode()[: self.max_bytes].decode(errors="ignore")

    def assumed(self, name: Name) -> str:
        """How a name is most likely stored, for when there is no catalog to ask."""
        plain = not name.quoted and _PLAIN.fullmatch(name.text)
        return self.cut(self.fold(name.text) if plain else name.text)

    def pick_relation(self, name: Name, stored: Collection[str]) -> str | None:
        """Find a database, a schema or a table: the one that dbt would mean by this name."""
        if not self.dbt_quotes_relations and self.assumed(name) in stored:
            return self.assumed(name)
        return self.pick(name, stored)

    def pick(self, name: Name, stored: Collection[str]) -> str | None:
        """Find a name: exactly, then as the warehouse would fold it, then in any case."""
        text = self.cut(name.text)
        if text in stored:
            return text
        if name.quoted:
            return None
        if self.fold(text) in stored:
            return self.fold(text)
        alike = sorted(each for each in stored if each.casefold() == text.casefold())
        if len(alike) > 1:
            raise CheckError(f"`{text}` could be any of {listed(alike)}", "Write its exact case.")
        return alike[0] if alike else None
