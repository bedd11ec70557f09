"""What the simulator needs from each provider it imitates."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from payonce.sandbox.simulator.account import Account, Accounts
from payonce.sandbox.simulator.faults import Fault
from payonce.sandbox.simulator.records import Action
from payonce.sandbox.simulator.wire import Reply, Request

# Takes the account, then the command's arguments by name. Runs in a transaction and returns JSON.
Command = Callable[..., object]


@dataclass(frozen=True)
class Answer:
    reply: Reply
    fault: Fault | None = None  # one that the payment's token asks for


@dataclass(frozen=True)
class Provider:
    # API calls arrive under these paths.
    api_prefixes: tuple[str, ...]
    # The key a request presents, and whether this provider could have issued it.
    api_key: Callable[[Request], str]
    accepts: Callable[[str], bool]
    # None for a route that does not exist.
    action: Callable[[Request], Action | None]
    # Runs in a transaction. It is given the fault because a 500 is stored under the idempotency key.
    answer: Callable[[Account, Request, Fault | None], Answer]
    # The provider's way of saying 401, 404, 409, 429 or 503.
    refusal: Callable[[int, Request], Reply]
    # Pages for the shopper's browser, which has no key.
    page_prefix: str | tuple[str, ...]
    page: Callable[[Accounts, Request], Reply]
    # Does what fell due while the simulator was stopped or its clock jumped.
    catch_up: Callable[[Account], None]
    commands: Mapping[str, Command]
    # The account that a call is about, if it is one that needs no key.
    keyless_account: Callable[[Accounts, Request], Account | None] = lambda accounts, request: None
