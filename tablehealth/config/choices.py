"""What the command line, or a caller, decides over the files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from tablehealth.dbt.deferral import Deferral

if TYPE_CHECKING:
    from tablehealth.dbt.workspace import Found
    from tablehealth.warehouse.capacity import Capacity


class Asker(NamedTuple):
    """Someone whose credentials the server has checked."""

    name: str
    role: str


@dataclass(frozen=True)
class Choices:
    profiles_dir: Path | None = None
    profile: str | None = None
    target: str | None = None
    variables: Mapping[str, Any] = field(default_factory=dict)
    variables_text: str | None = None
    """As typed, since dbt reads YAML in its own way."""
    credentials: bool = True
    target_path: Path | None = None
    deferral: Deferral = field(default_factory=Deferral)
    manifest: Found | Literal["current", "as built", "none"] = "current"
    shared: Capacity | None = None
    """Where many operations run at once, as on the server."""
    asker: Asker | None = None
    """In place of the warehouse's current user."""
