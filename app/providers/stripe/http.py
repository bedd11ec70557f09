"""The SDK's way to the network. Its default has no deadline, and costs three times the CPU for each call."""

from collections.abc import Mapping
from typing import Any

import stripe

from app import outbound


class PooledClient(stripe.HTTPClient):
    name = "urllib3"

    def __init__(self, base_url: str, timeout_seconds: float) -> None:
        super().__init__()
        self._client, self._seconds = outbound.client_for(base_url, stripe.ca_bundle_path), timeout_seconds

    def request(
        self, method: str, url: str, headers: Mapping[str, str] | None, post_data: Any = None, **_: Any
    ) -> tuple[Any, int, Mapping[str, str]]:
        try:
            reply = self._client.request(method.upper(), url, headers or {}, post_data, seconds=self._seconds)
        except outbound.NoReply as error:
            raise stripe.APIConnectionError(type(error).__name__) from error  # type: ignore[no-untyped-call]
        return reply.content, reply.status_code, reply.headers
