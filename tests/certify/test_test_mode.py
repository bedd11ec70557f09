"""What certify decides without calling anybody."""

from dataclasses import replace

import pytest

from app.errors import Invalid
from app.providers import ADAPTERS
from app.providers.certifying import Scenario
from app.providers.contract import Credentials
from app.providers.facts import DisputeFact, DisputeMovement, PaymentFact, RefundFact, Reported
from payonce.certify.comparing import Record, record_of
from payonce.certify.transcript import Transcript

SANDBOX = "http://127.0.0.1:12111"


def plan(kind, api_key, base_url):
    return ADAPTERS[kind].certify_plan(Credentials(api_key, base_url, 1))


@pytest.mark.parametrize(
    ("kind", "api_key", "base_url"),
    [
        ("stripe", "sk_live_1", None),
        ("stripe", "rk_live_1", SANDBOX),
        ("stripe", "sk_live_sk_test_1", None),
        ("stripe", "a_key_of_a_proxy", SANDBOX),
        ("adyen", "AQE1", "https://abc-shop-checkout-live.adyenpayments.com/checkout"),
        ("adyen", "adyen_test_1", "https://abc-shop-checkout-live.adyenpayments.com/checkout"),
        ("adyen", "AQE1", "https://checkout-test.adyen.com.proxy.example"),
        ("adyen", "AQE1", "https://proxy.example/checkout-test.adyen.com"),
        ("adyen", "AQE1", SANDBOX),
        ("adyen", "adyen_test_1", "http://127.0.0.1.proxy.example:80"),
        ("paypal", "paypal_test_1", "https://api-m.paypal.com"),
        ("paypal", "EK1", "https://api-m.sandbox.paypal.com.proxy.example"),
        ("paypal", "EK1", SANDBOX),
    ],
)
def test_an_account_that_may_be_live_is_refused(kind, api_key, base_url):
    with pytest.raises(Invalid, match="may be live"):
        plan(kind, api_key, base_url)


@pytest.mark.parametrize(
    ("kind", "api_key", "base_url", "has_tokens"),
    [
        ("stripe", "sk_test_1", None, True),
        ("stripe", "rk_test_1", None, True),
        ("adyen", "adyen_test_1", SANDBOX, True),
        ("adyen", "AQE1", None, False),
        ("adyen", "AQE1", "https://checkout-test.adyen.com/v72", False),
        ("paypal", "EK1", None, False),
        ("paypal", "EK1", "https://api-m.sandbox.paypal.com", False),
    ],
)
def test_a_test_account_gets_only_the_tokens_that_its_provider_has(kind, api_key, base_url, has_tokens):
    assert set(plan(kind, api_key, base_url).tokens) == (set(Scenario) if has_tokens else set())


APPROVED = PaymentFact(payment_reference="p", status=Reported.APPROVED, amount=2000)
REFUNDED = RefundFact(payment_reference="p", reference="r", status="succeeded", amount=500, currency="USD")
DISPUTED = DisputeFact(
    payment_reference="p",
    reference="d",
    status="open",
    amount=2000,
    currency="USD",
    reason=None,
    sequence=1,
    movements=(DisputeMovement("dispute", "d", 2000),),
)


@pytest.mark.parametrize(
    ("facts", "manual_capture", "expected"),
    [
        ([], False, Record("undecided")),
        ([APPROVED], True, Record("held")),
        ([APPROVED, replace(APPROVED, status=Reported.CANCELLED)], True, Record("ended")),
        ([APPROVED, replace(APPROVED, status=Reported.CAPTURED, amount_captured=700)], True, Record("paid", 700)),
        ([APPROVED, replace(APPROVED, status=Reported.CAPTURE_FAILED)], False, Record("ended")),
        ([APPROVED, REFUNDED], False, Record("paid", 2000, refunds=-500)),
        ([APPROVED, REFUNDED, replace(REFUNDED, status="failed")], False, Record("paid", 2000)),
        ([APPROVED, DISPUTED], False, Record("paid", 2000, disputes=-2000)),
    ],
)
def test_the_providers_facts_add_up_the_same_reversed_and_repeated(facts, manual_capture, expected):
    assert record_of(facts, manual_capture=manual_capture) == expected
    assert record_of(facts[::-1] * 2, manual_capture=manual_capture) == expected


def test_a_secret_that_an_error_quotes_stays_out_of_the_transcript(tmp_path):
    transcript = Transcript(tmp_path / "transcript.json", ["AQE1shapeless"])
    transcript.note("reply", errors=[{"message": "AQE1shapeless is wrong for pi_1_secret_abc"}])

    transcript.save({})

    assert '"[secret] is wrong for pi_1_secret_[secret]"' in transcript.path.read_text()
