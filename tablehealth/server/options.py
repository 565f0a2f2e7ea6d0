"""What the one who starts the server decides."""

from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True, kw_only=True)
class Options:
    host: str
    port: int
    throttle_seconds: int
    token_seconds: int
    poll: timedelta | None
    """None turns the background pass off."""
    opens_browser: bool
