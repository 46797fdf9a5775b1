"""Tells the operator's URL that a job has ended, as standardwebhooks.com specifies."""

import asyncio
import logging
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import httpx
from standardwebhooks import Webhook

from ocrserve import __version__, metrics
from ocrserve.errors import StartupError
from ocrserve.settings import Settings

if TYPE_CHECKING:
    from ocrserve.jobs.outbox import Message, Outbox

ANSWER_SECONDS = 15
RESERVED_SECONDS = ANSWER_SECONDS + 5
"""After this long, a message whose sender was killed is sent by another."""
AT_ONCE = 32
LONGEST_PAUSE_SECONDS = 3600
ATTEMPTS = 84
"""With pauses that double from a second to an hour, these take three days."""

log = logging.getLogger(__name__)


def _url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
        if url.scheme in ("http", "https") and url.host:
            return url
    except httpx.InvalidURL:
        pass
    raise StartupError("OCRSERVE_WEBHOOK_URL must be a URL that begins with http:// or https://.")


def _signer(settings: Settings) -> Webhook:
    secret = settings.webhook_secret.get_secret_value() if settings.webhook_secret else ""
    try:
        return Webhook(secret.strip())
    except Exception:  # The library's errors have no common base.
        raise StartupError(
            "OCRSERVE_WEBHOOK_URL needs OCRSERVE_WEBHOOK_SECRET, which is whsec_ and a key in "
            "base64. Make one with: echo whsec_$(openssl rand -base64 32)"
        ) from None


class WebhookSender:
    def __init__(self, settings: Settings) -> None:
        self._url, self._signer = _url(settings.webhook_url or ""), _signer(settings)

    async def send_due(self, outbox: "Outbox") -> None:
        while messages := await outbox.take(AT_ONCE, RESERVED_SECONDS):
            # In a thread, since a new client reads all the trusted certificates.
            async with await asyncio.to_thread(httpx.AsyncClient, timeout=None) as client:
                sending = (self._send(client, outbox, message) for message in messages)
                for outcome in await asyncio.gather(*sending, return_exceptions=True):
                    if outcome is not None:
                        raise outcome

    async def _send(self, client: httpx.AsyncClient, outbox: "Outbox", message: "Message") -> None:
        fault = await self._post(client, message)
        if fault is None:
            await outbox.remove(message)
            metrics.WEBHOOKS.labels("delivered").inc()
        elif message.attempts + 1 < ATTEMPTS:
            pause = min(2**message.attempts, LONGEST_PAUSE_SECONDS)
            await outbox.postpone(message, pause)
            metrics.WEBHOOKS.labels("retried").inc()
            log.warning("Webhook %s got %s, and is sent again in %d s", message.id, fault, pause)
        else:
            await outbox.remove(message)
            metrics.WEBHOOKS.labels("abandoned").inc()
            log.error("Webhook %s got %s, and is not sent again", message.id, fault)

    async def _post(self, client: httpx.AsyncClient, message: "Message") -> str | None:
        """What went wrong, if anything did. It leaves out the URL, which may hold a token."""
        now = datetime.now(UTC).replace(microsecond=0)
        headers = {
            "content-type": "application/json",
            "user-agent": f"ocrserve/{__version__}",
            "webhook-id": message.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message.id, now, message.body),
        }
        # As a stream, so that the answer's body is never read.
        request = client.stream("POST", self._url, content=message.body, headers=headers)
        try:
            async with asyncio.timeout(ANSWER_SECONDS), request as answer:
                return None if answer.is_success else f"status {answer.status_code}"
        except (httpx.HTTPError, TimeoutError) as error:
            return f"no answer ({type(error).__name__})"
