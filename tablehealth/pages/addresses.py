"""Where each page is. Links are relative, so the pages work under any prefix, and from a disk."""

import re
from hashlib import sha256
from urllib.parse import quote, urlencode

TABS = "checks", "schema", "builds"
LENSES = "health", "freshness"


def anchor(name: str) -> str:
    return sha256(name.encode(errors="replace")).hexdigest()[:10]


class Served:
    def tables(self) -> str:
        return ""

    def table(self, label: str, tab: str = TABS[0]) -> str:
        return f"tables/{quote(label, safe='')}" + f"?tab={tab}" * (tab != TABS[0])

    def map(self, lens: str = LENSES[0], label: str | None = None) -> str:
        return "map?" + urlencode({"lens": lens} | ({"table": label} if label else {}))


class Files(Served):
    def tables(self) -> str:
        return "index.html"

    def table(self, label: str, tab: str = TABS[0]) -> str:
        return f"tables/{_folder(label)}/{'index' if tab == TABS[0] else tab}.html"

    def map(self, lens: str = LENSES[0], label: str | None = None) -> str:
        return self.table(label, lens) if label else f"{lens}.html"


def to_root(address: str) -> str:
    return "../" * address.partition("?")[0].count("/") or "./"


def _folder(label: str) -> str:
    """The label where every file system keeps it as it is, so that an alert's link works."""
    if re.fullmatch(r"[a-z0-9_]([a-z0-9_.-]{0,150}[a-z0-9_])?", label):
        return label
    return f"{re.sub(r'[^a-z0-9_]+', '-', label.lower())[:60]}~{anchor(label)}"
