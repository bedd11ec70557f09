"""Card numbers and secrets are recognised, and kept out of the log."""

import json

import pytest
import structlog

from app.crypto import Vault, WrongSecretKey
from app.logs import configure_logging
from app.sensitive import has_card_number, redact


@pytest.mark.parametrize(
    "text",
    [
        "4242424242424242",
        "5555-5555-5555-4444",
        "3782 822463 10005",
        "3056 930902 5904",
        "4242424242424242 12 30 123",
        "17 4242424242424242",
        "2026 4242424242424242",
        "4242424242424242 5555555555554444",
    ],
)
def test_a_card_number_is_found_whatever_numbers_stand_beside_it(text):
    assert has_card_number(f"paid with {text}.")
    assert redact(f"paid with {text}.") == "paid with [card]."


@pytest.mark.parametrize(
    "text",
    [
        "4242424242424241",
        "1767225600000000",
        "2026-01-31 23:59:59",
        "+44 20 7946 0958",
        "pi_4242424242424242",
        "1 " * 500,
    ],
    ids=lambda text: text[:20],
)
def test_other_numbers_are_left_alone(text):
    assert (has_card_number(text), redact(text)) == (False, text)


@pytest.mark.parametrize(
    "text",
    [
        "sk_live_hunter2",
        "whsec_hunter2",
        "payonce_sk_hunter2",
        "pi_1_secret_hunter2",
        "redis://:hunter2@cache",
    ],
)
def test_a_secret_is_redacted(text):
    assert "hunter2" not in redact(f"failed with {text}")


def test_a_log_line_is_json_and_redacted_at_every_depth(capsys):
    configure_logging()

    structlog.get_logger().error("failed", exc_info=ValueError("sk_live_a"), seen={"cards": ["4242424242424242"]})

    line = json.loads(capsys.readouterr().err)
    assert (line["exception"], line["seen"]) == ("ValueError: [secret]", {"cards": ["[card]"]})


def test_only_the_same_secret_key_opens_what_it_sealed():
    sealed = Vault("one key").encrypt({"api_key": "sk_live_a"})

    assert Vault("one key").decrypt(sealed) == {"api_key": "sk_live_a"}
    with pytest.raises(WrongSecretKey):
        Vault("another key").decrypt(sealed)
