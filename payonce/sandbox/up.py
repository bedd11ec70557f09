"""`payonce up`: the stack in the foreground, with data that lasts."""

import os
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from app import db
from app.errors import NotFound
from app.merchants import operators
from app.settings import Settings
from payonce.sandbox.files import write_private
from payonce.sandbox.stack import ADYEN_PROVIDER, PAYPAL_PROVIDER, PROVIDER, Stack, is_setting
from payonce.sandbox.supervisor import ProcessDied

WATCH_SECONDS = 0.5
# A process that dies this often is broken, and starting it again would only hide that.
MOST_DEATHS_A_MINUTE = 3
# A real provider's secrets, left in the shell, must not replace the sandbox's.
NOT_PASSED_ON = ("PAYONCE_PROVIDER_API_KEY", "PAYONCE_PROVIDER_WEBHOOK_SECRET")
OPERATOR = "sandbox"

WELCOME = """\
Payonce is up, with a sandbox in place of Stripe, Adyen and PayPal. Ctrl-C stops it.

  URL       {url}
  API key   {api_key}
{shop}\
  Console   {url}/console  (log in as {operator}, with the password {password})
  Docs      {url}/docs
  Stripe    {stripe}
  Adyen     {adyen}
  PayPal    {paypal}
  Settings  {data_dir}/env
  Logs      {data_dir}/logs

Take a payment:

  curl {url}/v1/payments -H 'Authorization: Bearer {api_key}' -H 'Idempotency-Key: order-1' \
-H 'Content-Type: application/json' \
-d '{{"amount": 1999, "currency": "USD", "payment_method": "pm_card_visa"}}'
"""


def serve(data_dir: Path, port: int, *, with_shop: bool = False) -> NoReturn:
    """Run until interrupted."""
    settings = {
        name: value for name, value in os.environ.items() if value and is_setting(name) and name not in NOT_PASSED_ON
    }
    with Stack(data_dir, port=port, settings=settings, with_shop=with_shop, with_paypal=True) as stack:
        for name in ("DATABASE_URL", "REDIS_URL"):
            if not stack.servers.owns(stack.settings[name]):
                print(f"Using {name} from the environment.", file=sys.stderr)
        welcome = WELCOME.format(
            url=stack.url,
            api_key=stack.merchant.api_key,
            shop=f"  Shop      {stack.shop_url}\n" if stack.shop_url else "",
            operator=OPERATOR,
            password=_operator_password(stack),
            stripe=_describe_account(stack, PROVIDER),
            adyen=_describe_account(stack, ADYEN_PROVIDER),
            paypal=_describe_account(stack, PAYPAL_PROVIDER),
            data_dir=data_dir,
        )
        print(welcome, flush=True)
        _keep_alive(stack)


def _describe_account(stack: Stack, name: str) -> str:
    control = stack.accounts[name].control
    return f'{control.url}  (the provider "{name}", with the key {control.api_key})'


def _operator_password(stack: Stack) -> str:
    """The database cannot give a password back, so the data folder keeps it, and the database is made to agree."""
    path = stack.data_dir / "operator_password"
    if not path.exists():
        write_private(path, operators.new_password())
    password = path.read_text().strip()
    engine = db.connect(Settings.model_construct(database_url=stack.settings["DATABASE_URL"]))
    try:
        with engine.begin() as conn:
            if not operators.has_password(conn, OPERATOR, password):
                with suppress(NotFound):
                    operators.remove_operator(conn, OPERATOR)
                operators.create_operator(conn, OPERATOR, password)
    finally:
        engine.dispose()
    return password


def _keep_alive(stack: Stack) -> NoReturn:
    deaths: defaultdict[str, list[float]] = defaultdict(list)
    while True:
        time.sleep(WATCH_SECONDS)
        try:
            stack.supervisor.check()
        except ProcessDied as death:
            now = time.monotonic()
            deaths[death.name] = [*(at for at in deaths[death.name] if now - at < 60), now]
            if len(deaths[death.name]) > MOST_DEATHS_A_MINUTE:
                raise
            print(f"{death.summary}. Starting it again.", file=sys.stderr)
            stack.supervisor.start(death.name)
