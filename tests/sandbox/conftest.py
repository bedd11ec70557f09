import uuid

import pytest
import stripe

from payonce.sandbox.simulator import Control, Simulator

stripe.enable_telemetry = False


@pytest.fixture(scope="module")
def simulator():
    with Simulator() as simulator:
        yield simulator


@pytest.fixture
def control(simulator):
    return Control(simulator.url, f"sk_test_{uuid.uuid4().hex}")


@pytest.fixture
def api(control):
    return stripe.StripeClient(control.api_key, base_addresses={"api": control.url}).v1
