"""Bad input gets a 4xx that names the cause, and writes nothing."""

import json

import pytest

from app.logs import configure_logging
from tests.module_world import one_world_per_module  # noqa: F401

CARD = "4242424242424242"
BODY = {"amount": 1999, "currency": "USD", "payment_method": "pm_card_visa"}
KEY = {"Idempotency-Key": "k"}
WRITTEN = "SELECT key FROM idempotency_keys UNION SELECT id FROM payments UNION SELECT subject FROM outbox"


@pytest.fixture(scope="module")
def shop(world):
    return world.add_shop()


@pytest.fixture(autouse=True)
def nothing_is_written(world):
    before = set(world.sql(WRITTEN))
    yield
    assert set(world.sql(WRITTEN)) == before


def body(**fields):
    return json.dumps(BODY | fields)


def with_amount(literal):
    return body().replace("1999", literal)


def post(shop, data, headers=KEY):
    return shop.request("POST", "/v1/payments", headers, data=data)


def assert_problem(response, status, code, cause=""):
    assert (response.status_code, response.json["status"], response.json["code"]) == (status, status, code)
    assert response.mimetype == "application/problem+json"
    assert response.json["request_id"] == response.headers["X-Request-Id"]
    assert cause in response.json["detail"]


def short(value):
    return ascii(value)[-40:]


@pytest.mark.parametrize(
    "literal",
    ["19.99", "1999.0", "1e3", '"1999"', "true", "null", "[1]", "0", "-0", "-1", "1000000000000", "9" * 400,
     "1e999", "NaN", "-Infinity"],
    ids=short,
)  # fmt: skip
def test_an_amount_is_a_positive_integer_in_range(shop, literal):
    response = post(shop, with_amount(literal))

    assert_problem(response, 422, "invalid_request", "amount")
    assert [error["field"] for error in response.json["errors"]] == ["amount"]


@pytest.mark.parametrize(
    ("data", "code", "cause"),
    [
        (body(currency="ZZZ"), "unknown_currency", "currency"),
        (body(currency="XAU"), "unknown_currency", "currency"),
        (body(currency="USD\n"), "invalid_request", "currency"),
        (body(ammount=1), "invalid_request", "ammount: unknown field"),
        (body(payment_method=""), "invalid_request", "payment_method"),
        (body(off_session="yes"), "invalid_request", "off_session"),
        (body(metadata={"a": float("nan")}), "invalid_request", "metadata.a"),
        (body(return_url="shop.example"), "invalid_request", "return_url"),
        (body(description="x" * 1001), "invalid_request", "description"),
        (body(unique_reference=True), "invalid_request", "needs a reference"),
        (body(provider="nobody"), "unknown_provider", "provider"),
        ("", "invalid_request", "amount"),
        (body(description="a\0b"), "invalid_text", "description holds a NUL"),
        (body(metadata={"a\0": "b"}), "invalid_text", "NUL"),
        (body(reference="\ud800"), "invalid_text", "reference holds half of a surrogate"),
        (body(metadata={"\udc00": "b"}), "invalid_text", "surrogate"),
        ('{"\\ud800": 1, "\\ud800": 2}', "invalid_json", "twice"),
        (with_amount('1, "amount": 2'), "invalid_json", "'amount' appears twice"),
        (with_amount("9" * 5000), "invalid_json", "too long"),
        (body()[:-1], "invalid_json", "not JSON"),
        ("amount=1999", "invalid_json", "not JSON"),
        (b'{"description": "\xff"}', "invalid_json", "UTF-8"),
        ("[]", "invalid_json", "object"),
        (json.dumps(body()), "invalid_json", "object"),
        (with_amount("[" * 17 + "]" * 17), "invalid_json", "nested"),
        (with_amount("[" * 30_000 + "]" * 30_000), "invalid_json", "nested"),
    ],
    ids=short,
)
def test_a_bad_body_is_refused_by_name(shop, data, code, cause):
    assert_problem(post(shop, data), 422, code, cause)


def test_the_body_limit_is_64_kib_exactly(shop):
    assert_problem(post(shop, body(amount=0).ljust(65536)), 422, "invalid_request", "amount")
    assert_problem(post(shop, body().ljust(65537)), 413, "body_too_large", "64 KiB")


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (body(payment_method=CARD), "card_number"),
        (body(payment_method="4242 4242 4242 4242"), "card_number"),
        (body(payment_method="4242-4242-4242-4241"), "card_number"),
        (body(customer=CARD), "card_number"),
        (body(description=f"paid with {CARD} 12/30"), "card_number"),
        (body(description=f"order 17 {CARD}"), "card_number"),
        (body(metadata={"card": CARD}), "card_number"),
        (body(metadata={CARD: "x"}), "card_number"),
        (body(payment_method={"number": CARD}), "invalid_request"),
        (body(card={"number": CARD}), "invalid_request"),
        (body(**{CARD: 1}), "invalid_request"),
        (with_amount(CARD), "invalid_request"),
        (body(**{CARD: "\0"}), "invalid_text"),
        (f'{{"{CARD}": 1, "{CARD}": 2}}', "invalid_json"),
        (f'{{"payment_method": "{CARD}"', "invalid_json"),
    ],
    ids=short,
)
def test_a_card_number_is_refused_and_reaches_neither_reply_nor_log(shop, capsys, data, code):
    configure_logging()

    response, logged = post(shop, data), capsys.readouterr().err

    assert_problem(response, 422, code)
    assert code in logged
    assert not any(part in response.text + logged for part in ("42424242", "4242 4242", "4242-4242"))


@pytest.mark.parametrize(
    ("url", "headers"),
    [
        (f"/v1/payments/{CARD}", {}),
        (f"/{CARD}", {}),
        (f"/v1/payments?{CARD}=1", {}),
        (f"/v1/payments?state={CARD}", {}),
        ("/v1/payments/pay_1", {"X-Request-Id": CARD}),
    ],
)
def test_a_card_number_in_a_url_or_header_is_not_repeated(shop, capsys, url, headers):
    configure_logging()

    response, logged = shop.request("GET", url, headers), capsys.readouterr().err

    assert response.status_code in (404, 422)
    assert response.headers["X-Request-Id"] in logged
    assert CARD not in f"{response.headers}{response.text}{logged}"


@pytest.mark.parametrize("key", ["", '""', "k" * 256, "a\0b"], ids=short)
def test_a_bad_idempotency_key_is_refused(shop, key):
    assert_problem(post(shop, body(), {"Idempotency-Key": key}), 400, "invalid_idempotency_key")


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        *((f"limit={limit}", "limit") for limit in ("0", "101", "-1", "1.5", "", "ten", "9" * 5000)),
        *(
            (f"created_from={time}", "created_from")
            for time in (
                "2026", "2026-01-31", "2026-01-31T00:00:00", "2026-02-30T00:00:00Z", "yesterday", "",
                "0001-01-01T00:00:00%2B23:59", "9999-12-31T23:59:59-23:59", "2026-01-31T00:00:00%2B99:00",
            )
        ),
        ("cursor=", "cursor"),
        ("cursor=" + "x" * 256, "cursor"),
        ("state=paid", "state"),
        ("status=captured", "status: unknown field"),
        ("merchant_id=mer_1", "merchant_id: unknown field"),
        ("state=captured&state=failed", "'state' appears twice"),
    ],
    ids=short,
)  # fmt: skip
def test_a_bad_query_is_refused_by_name(shop, query, cause):
    assert_problem(shop.request("GET", f"/v1/payments?{query}"), 422, "invalid_request", cause)


@pytest.mark.parametrize("wait", ["26", "-1", "nan", "inf", "soon"])
def test_a_bad_wait_is_refused(shop, wait):
    assert_problem(shop.get("/v1/payments/pay_1", wait=wait), 422, "invalid_request", "wait")


@pytest.mark.parametrize(
    ("url", "status", "code"),
    [
        ("/v1/payments/a%00b", 400, "invalid_text"),
        ("/v1/payments?reference=a%00b", 400, "invalid_text"),
        ("/v1/payments?a%00=b", 400, "invalid_text"),
        ("/v1/payments?cursor=pay_1", 422, "invalid_cursor"),
        ("/v1/payments?cursor=%27%3B--%25s", 422, "invalid_cursor"),
        ("/v1/payments?cursor=%ED%A0%80", 422, "invalid_cursor"),
        ("/v1/payments/%ED%A0%80%FF", 404, "not_found"),
        ("/v1/nothing", 404, "not_found"),
        ("/v1/payments/pay_1/capture", 405, "method_not_allowed"),
    ],
)
def test_an_odd_url_gets_a_problem_document(shop, url, status, code):
    assert_problem(shop.request("GET", url), status, code)


def test_a_query_that_is_not_utf_8_is_refused(shop):
    response = shop.request("GET", "/v1/payments", environ_overrides={"QUERY_STRING": "reference=caf\xe9"})

    assert_problem(response, 400, "invalid_text", "UTF-8")
