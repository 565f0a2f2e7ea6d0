"""The keys under `notifications`."""

import logging
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field, model_validator

from tablehealth.checks.fields import (
    EMAIL,
    KeyMistake,
    Model,
    Names,
    Tags,
    Text,
    WebAddress,
    as_list,
)

INBOX = "inbox"
Kind = Literal["check_failed", "check_error", "column_widened", "check_recovered"]


def _header_text(text: str) -> str:
    if not re.fullmatch(r"[ -~]+", text.strip()):
        raise ValueError("it must be one line of ASCII")
    return text.strip()


def name_and_address(sender: str) -> tuple[str, str]:
    named = re.fullmatch(r"([^<>]*)<(.*)>", sender.strip())
    return (named[1].strip().strip('"'), named[2]) if named else ("", sender.strip())


def _sender(text: str) -> str:
    name, address = name_and_address(text)
    if not (name.isprintable() and EMAIL.fullmatch(address)):
        raise ValueError("it is not an address. Write `checks@example.com`, or `Name <...>`.")
    return text


def _apprise_url(text: str) -> str:
    if not re.match(r"\s*\w+://\S", text):
        raise ValueError("it is not an Apprise URL, which starts with a service, as `pagerduty://`")
    return text.strip()


def recipient(text: str) -> str:
    if text not in ("owner", "admins") and not EMAIL.fullmatch(text):
        raise ValueError(f"`{text}` is not an email address, `owner` or `admins`")
    return text


HeaderText = Annotated[str, AfterValidator(_header_text)]


class Channel(Model):
    type: str

    def obstacle(self) -> str | None:
        """Why it can't send from this machine, as far as that shows without trying."""
        return None


class SlackChannel(Channel):
    """Posts to Slack, by an incoming webhook or as a bot."""

    webhook_url: WebAddress | None = Field(None, repr=False)
    """An incoming webhook's address."""
    token: HeaderText | None = Field(None, repr=False)
    """Or a bot's token, with the scope `chat:write`."""
    channel: Text | None = None
    """Where the bot posts: an id, or a name in quotes, as `"#data"`."""
    api_url: WebAddress = "https://slack.com/api"
    """The bot's API."""

    @model_validator(mode="after")
    def _has_one_way_in(self) -> Self:
        if self.webhook_url and (self.token or self.channel):
            key = "token" if self.token else "channel"
            raise KeyMistake(key, f"a webhook has its own channel, so it takes no `{key}`")
        if not (self.webhook_url or (self.token and self.channel)):
            raise ValueError("it needs `webhook_url`, or `token` and `channel`")
        return self


class EmailChannel(Channel):
    """Sends text and HTML over SMTP. The server's certificate is verified."""

    host: Annotated[str, Field(pattern=r"^[\w.:-]+$")]
    """The SMTP server."""
    port: Annotated[int, Field(ge=1, le=65_535)] = 587
    """Its port."""
    sender: Annotated[str, AfterValidator(_sender)] = Field(alias="from")
    """The sender's address."""
    user: Text | None = Field(None, validation_alias=AliasChoices("user", "username"))
    """The login, if the server needs one."""
    password: str | None = Field(None, repr=False)
    """Its password."""
    tls: Literal["starttls", "tls", "none"] | None = None
    """By default `tls` on port 465 and `starttls` elsewhere, which only this machine may lack."""
    ca_file: Text | None = None
    """Certificates to trust in place of the system's, as a path from the project's folder."""

    @model_validator(mode="after")
    def _login_is_whole(self) -> Self:
        if bool(self.user) != bool(self.password):
            raise KeyMistake("user" if self.user else "password", "give both `user` and `password`")
        if self.password and self.tls == "none":
            raise KeyMistake("tls", "with `tls: none` the password would be sent in the clear")
        return self

    def obstacle(self) -> str | None:
        return (
            "`ca_file` is not a file" if self.ca_file and not Path(self.ca_file).is_file() else None
        )


class WebhookChannel(Channel):
    """Posts JSON."""

    url: WebAddress = Field(repr=False)
    """Where to post. A redirect is not followed."""
    secret: Text | None = Field(None, repr=False)
    """Sign each body with this."""
    headers: dict[Annotated[str, Field(pattern=r"^[\w-]+$")], HeaderText] = Field(
        default_factory=dict, repr=False
    )
    """More headers, such as `Authorization`."""


class AppriseChannel(Channel):
    """Reaches Teams, PagerDuty and many more. It needs the extra `apprise`."""

    url: Annotated[str, AfterValidator(_apprise_url)] = Field(repr=False)
    """One Apprise URL."""

    def services(self) -> Any:
        import apprise

        log = logging.getLogger("apprise")  # It would print the URL.
        log.propagate, log.handlers = False, [logging.NullHandler()]
        return apprise.Apprise(self.url)

    def obstacle(self) -> str | None:
        try:
            return None if len(self.services()) == 1 else "`url` is not one URL that Apprise knows"
        except ImportError:
            return "install the extra: pip install 'tablehealth[apprise]'"


CHANNELS: dict[str, type[Channel]] = {
    "slack": SlackChannel,
    "email": EmailChannel,
    "webhook": WebhookChannel,
    "apprise": AppriseChannel,
}


def _either(key: str) -> AliasChoices:
    return AliasChoices(f"{key}s", key)


_Severities = Annotated[
    tuple[Literal["error", "warn"], ...], BeforeValidator(as_list), Field(min_length=1)
]


class Match(Model):
    """Every key that is given must match, by any of its values."""

    tables: Names | None = Field(None, validation_alias=_either("table"))
    tags: Names | None = Field(None, validation_alias=_either("tag"))
    owners: Names | None = Field(None, validation_alias=_either("owner"))
    severity: _Severities | None = None
    targets: Names | None = Field(None, validation_alias=_either("target"))


class Route(Model):
    alert: Annotated[tuple[Kind, ...], BeforeValidator(as_list), Field(min_length=1)]
    """One kind of alert, or a list."""
    match: Match | None = None
    """By `table`, `tags`, `owner`, `severity` and `target`. Without it, the route takes all."""
    channels: Names
    """Names from `channels`, or `inbox`."""
    to: Annotated[
        tuple[Annotated[str, AfterValidator(recipient)], ...],
        BeforeValidator(as_list),
        Field(min_length=1),
    ] = ("owner",)
    """For email and the inbox: `owner`, `admins` or addresses. The admins stand in for no owner."""
    goes_on: bool = Field(False, alias="continue")
    """Try the later routes too."""


class NotificationSettings(Model):
    targets: Tags | None = None
    """Only these targets ever send. Required once there is a channel."""
    channels: dict[str, object] = Field(default_factory=dict)
    routes: list[Route] = Field(default_factory=list)
