"""Sending one message to one address, through Apprise. An address is a secret, so nothing here quotes it."""

import logging
import re
from typing import TYPE_CHECKING, NamedTuple

from pacact_engine.core.errors import PacactError

if TYPE_CHECKING:
    from apprise import NotifyBase

SLACK = "Slack"
_SERVICES = {
    "slack://": SLACK,
    "https://hooks.slack.com/": SLACK,
    "mailto://": "E-mail",
    "mailtos://": "E-mail",
    "json://": "Webhook",
    "jsons://": "Webhook",
}
"""By the start of an address. Apprise has many more, but some of them read markup or pings in plain text."""

# Their warnings quote the address that they called.
for _library in ("apprise", "urllib3"):
    logging.getLogger(_library).addHandler(logging.NullHandler())
    logging.getLogger(_library).propagate = False


class Message(NamedTuple):
    """Plain text, which no service is to read as markup."""

    title: str
    body: str


class NotSentError(PacactError):
    """The service did not confirm a message. The reason is in our own words, and safe to show."""


def service_of(address: str) -> str:
    """Return the name of the service that an address belongs to, or raise `ValueError`."""
    for start, service in _SERVICES.items():
        if address.lower().startswith(start):
            return service
    raise ValueError(
        f"must start with one of {', '.join(_SERVICES)}. "
        "For a webhook, write jsons:// in place of https://, and json:// in place of http://"
    )


def _endpoint(address: str) -> "NotifyBase | None":
    # Apprise takes a while to load, and most installations never need it.
    from apprise import Apprise, AppriseAsset

    # With these two settings a message is sent in the caller's thread, and not in a pool that a dead
    # endpoint could fill. Each socket still has Apprise's time-out.
    asset = AppriseAsset(
        app_id="pacact", app_desc="pacact", image_url_mask="", async_mode=False, service_timeout=0
    )
    return Apprise.instantiate(address, asset)


def check_address(address: str) -> None:
    """Raise `ValueError` unless a message could be sent to the address. This calls nothing."""
    if not re.fullmatch(r"[!-~]+", address):
        raise ValueError("must be a URL, with spaces and letters outside ASCII written as %20 and so on")
    service = service_of(address)
    endpoint = _endpoint(address)
    if endpoint is None:
        raise ValueError(f"is not a whole {service} address. The manual's page on notices has examples")


def send(address: str, message: Message) -> None:
    """Send a message, or raise `NotSentError`."""
    from apprise import Apprise, NotifyFormat

    if service_of(address) == SLACK:
        # Apprise escapes a body in each of Slack's modes, but does not escape a workflow's title.
        message = Message("", f"{message.title}\n{message.body}")
    endpoint = _endpoint(address)
    if endpoint is None:
        raise NotSentError("The address is no longer valid.")
    with Apprise(endpoint).notify(message.body, message.title, body_format=NotifyFormat.TEXT) as result:
        if result:
            return
        complaints = " ".join(entry.message for entry in result.logs())
    if status := re.search(r"\berror=([1-5]\d\d)\b", complaints):
        raise NotSentError(f"The service answered with HTTP status {status[1]}.")
    raise NotSentError("The service could not be reached, did not answer in time, or refused the message.")
