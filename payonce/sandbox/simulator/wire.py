"""Requests and replies as plain values, so that only the server touches sockets."""

import json
from dataclasses import dataclass, field
from email.message import Message

HTML = {"Content-Type": "text/html; charset=utf-8"}
JSON = {"Content-Type": "application/json"}


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: str
    headers: Message
    body: str

    @property
    def bearer(self) -> str:
        scheme, _, token = self.headers.get("Authorization", "").partition(" ")
        return token.strip() if scheme.lower() == "bearer" else ""

    @property
    def idempotency_key(self) -> str | None:
        key = self.headers.get("Idempotency-Key") or self.headers.get("PayPal-Request-Id")
        return key if key and self.method == "POST" else None


@dataclass(frozen=True)
class Reply:
    status: int
    body: str = ""
    headers: dict[str, str] = field(default_factory=JSON.copy)


def json_reply(status: int, value: object) -> Reply:
    return Reply(status, json.dumps(value))
