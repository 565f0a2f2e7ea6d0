"""Read `notifications`. A channel's secret is needed only when something is sent."""

from collections.abc import Callable, Iterator
from collections.abc import Mapping as AnyMapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tablehealth.checks.templates import MissingVariableError, Templates
from tablehealth.config.validation import rendered, validated
from tablehealth.config.yaml_file import Mapping
from tablehealth.errors import ConfigError, Location, Problem, TablehealthError
from tablehealth.wording import suggest

if TYPE_CHECKING:
    from tablehealth.config.notifications import Channel, NotificationSettings, Route


@dataclass(frozen=True)
class NamedChannel:
    type: str
    settings: Channel | Problem
    """Or the variable that it lacks."""
    at: Location


@dataclass(frozen=True)
class Alerting:
    sends: bool = True
    """Whether the target may send."""
    channels: AnyMapping[str, NamedChannel] = field(default_factory=dict)
    routes: list[tuple[Route, Location]] = field(default_factory=list)
    targets: tuple[str, ...] = ()
    off: frozenset[str] = frozenset()
    """The kinds of alert that an admin has switched off, which then take no default route."""

    def unready(self) -> Iterator[Problem]:
        """The channels that this target would use and can't."""
        for name, channel in self.channels.items() if self.sends else ():
            if isinstance(channel.settings, Problem):
                yield channel.settings
            elif obstacle := channel.settings.obstacle():
                yield Problem(f"the channel `{name}` can't send: {obstacle}", at=channel.at)

    @property
    def routed(self) -> list[str]:
        """The kinds of alert about a check that are on."""
        kinds: set[str] = {kind for route, _ in self.routes for kind in route.alert}
        kinds |= {"check_error"} if "check_failed" in kinds else set()
        return sorted(kinds - {"column_widened"} - self.off) if self.sends else []


def read_alerting(
    holder: Mapping,
    render: Callable[[str, str], Any],
    secret_templates: Templates,
    target: str | None,
    directory: Path,
    problems: list[Problem],
) -> Alerting:
    block = holder.get("notifications")
    if not isinstance(block, Mapping):
        return Alerting()
    from tablehealth.config.notifications import NotificationSettings

    block = rendered(block, render, problems, skip={"channels"})
    settings = validated(NotificationSettings, block, problems)
    written = block.get("channels")
    channels = {}
    for name in written if isinstance(written, Mapping) else ():
        if channel := _channel(block["channels"], name, secret_templates, directory, problems):
            channels[name] = channel
    if not settings:
        return Alerting()
    problems.extend(_mistakes(settings, block))
    routes = [(route, block.locate("routes", n)) for n, route in enumerate(settings.routes)]
    return Alerting(
        settings.targets is None or target in settings.targets,
        channels,
        routes,
        settings.targets or (),
    )


def _channel(
    channels: Mapping, name: str, templates: Templates, directory: Path, problems: list[Problem]
) -> NamedChannel | None:
    from tablehealth.config.notifications import CHANNELS, INBOX, EmailChannel

    entry, at = channels[name], channels.locate(name)
    kind = str(entry.get("type") or "") if isinstance(entry, Mapping) else ""
    if name == INBOX or kind not in CHANNELS:
        cause = f"unknown type `{kind}`" if kind else f"the channel `{name}` has no `type`"
        built_in = Problem("`inbox` is built in", "Name this channel otherwise.", at)
        problems.append(built_in if name == INBOX else Problem(cause, suggest(kind, CHANNELS), at))
        return None
    missing: list[str] = []
    hidden: list[str] = []

    def render(key: str, text: str) -> Any:
        try:
            # A CI service gives a secret that isn't set as an empty one.
            if (value := templates.evaluate(text)) != "":
                hidden.append(f"`{value}`")
                return value
            missing.append(f"`{key}` is empty")
        except MissingVariableError as error:
            missing.append(error.problems[0].cause)
        except TablehealthError:  # Jinja's own message might quote the secret.
            raise ConfigError(f"the Jinja in `{key}` is not valid") from None
        raise ConfigError.of([])

    mistakes: list[Problem] = []
    settings = validated(CHANNELS[kind], rendered(entry, render, mistakes), mistakes)
    for mistake in mistakes:  # Whatever a variable gave may be a secret.
        for value in hidden:
            mistake = mistake._replace(cause=mistake.cause.replace(value, "the variable's value"))
        problems.append(mistake)
    if isinstance(settings, EmailChannel) and settings.ca_file:
        path = directory.absolute() / settings.ca_file
        settings = settings.model_copy(update={"ca_file": str(path)})
    if missing:
        return NamedChannel(
            kind, Problem(f"the channel `{name}` can't send: {missing[0]}", at=at), at
        )
    return NamedChannel(kind, settings, at) if settings else None


def _mistakes(settings: NotificationSettings, block: Mapping) -> Iterator[Problem]:
    from tablehealth.config.notifications import INBOX, Match

    if settings.channels and settings.targets is None:
        fix = "List the ones that may send, as `targets: [prod]`."
        yield Problem("`notifications` has channels, but no `targets`", fix, block.at)
    known = [*settings.channels, INBOX]
    for number, route in enumerate(settings.routes):
        for name in (each for each in route.channels if each not in known):
            at = block.locate("routes", number, "channels")
            yield Problem(f"there is no channel `{name}`", suggest(name, known), at)
    failed = {
        n: r.match or Match() for n, r in enumerate(settings.routes) if "check_failed" in r.alert
    }
    broad = [m for m in failed.values() if m.model_fields_set <= {"targets", "severity"}]
    for target in settings.targets or [None]:
        taking = [m for m in broad if not m.targets or target in m.targets]
        if failed and {s for m in taking for s in m.severity or ("error", "warn")} != {
            "error",
            "warn",
        }:
            fix = "End with a route for `check_failed` that has no `match`."
            yield Problem(
                "some failures would take no route", fix, block.locate("routes", max(failed))
            )
            return
