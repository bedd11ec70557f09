"""Recognising card numbers and secrets in text, so that neither is stored or logged."""

import re
from itertools import accumulate

_DIGIT_RUN = re.compile(r"(?<![\w-])\d(?:[ .-]?\d){12,}(?![\w-])", re.ASCII)
# Visa, Mastercard, Discover, UnionPay and JCB; then American Express; then Diners Club.
_ISSUED = re.compile(r"(4\d|5[1-5]|2[2-7]|6[0245]|35)\d{14}|3[47]\d{13}|3[068]\d{12}")
_SECRET = re.compile(r"\b(?:sk|rk|whsec|payonce_sk)_\w+|(?<=_secret_)\w+|(?<=:)[^\s:/@\"]+(?=@)", re.ASCII)


def has_card_number(text: str) -> bool:
    return any(_holds_card_number(run) for run in _DIGIT_RUN.findall(text))


def redact(text: str) -> str:
    text = _DIGIT_RUN.sub(lambda run: "[card]" if _holds_card_number(run[0]) else run[0], text)
    return _SECRET.sub("[secret]", text)


def _holds_card_number(run: str) -> bool:
    """A run may go on into an expiry date or a security code, so each of its breaks may be the end.

    Further in, only an unbroken number counts, or most long lists of order numbers would hold one.
    """
    groups = re.split(r"\D", run)
    candidates = (*accumulate(groups[:16]), *groups)
    return any(_ISSUED.fullmatch(digits) and _passes_luhn(digits) for digits in candidates)


def _passes_luhn(digits: str) -> bool:
    doubled = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(number // 10 + number % 10 for number in doubled) % 10 == 0
