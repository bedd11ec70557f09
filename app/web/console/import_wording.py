"""What an import found or refused, for someone who has no command line."""

import re
from collections.abc import Mapping

from app.cases import CaseKind
from app.providers.lines import LineKind
from app.reconciliation.settlements.differences import Difference
from app.reconciliation.settlements.importing import Import
from app.reconciliation.settlements.pulling import API
from app.web.console.formats import grouped_money

_MONEY_OUT = (LineKind.REFUND, LineKind.DISPUTE, LineKind.CAPTURE_FAILURE)
# A reader's advice names the command line's options.
_ADVICE = (
    (r"pass --(timezone|date-order|decimal-mark)(?: \w+ or --\1 \w+)?", r"set the \1 below"),
    (r"the order that --date-order \w+ gives", "the date order that is set below"),
    (r"as in --column (\S+) --column (\S+)", r"under CSV options, as in \1 and \2"),
    (r"with --column (\S+)", r"under CSV options as \1"),
    (r"every --column", "every column"),
    (r"set --shared on (both|it)", r"ask whoever runs Payonce to mark \1 as shared"),
    (r"the (date|decimal)-(order|mark) below", r"the \1 \2 below"),
)


def refusal(message: str, account_names: Mapping[str, str]) -> str:
    for pattern, replacement in _ADVICE:
        message = re.sub(pattern, replacement, message)
    return re.sub(r"\w+", lambda word: account_names.get(word[0], word[0]), message)


def title(report: Import) -> str:
    if report.format == API:
        return "Pulled from the provider"
    return "Sent by the provider" if re.fullmatch(r"webhook [a-z]+_\w{26}", report.source) else report.source


def sentence(difference: Difference) -> str:
    # Amounts are signed as the provider's balance sees them, but nobody speaks of a refund of -5.00.
    sign = -1 if difference.movement in _MONEY_OUT and difference.kind != CaseKind.UNKNOWN_LINE else 1
    reported, booked = (
        " and ".join(grouped_money(sign * amount, currency) for currency, amount in side.items()) or "nothing"
        for side in (difference.reported, difference.booked)
    )
    movement = difference.movement.replace("_", " ")
    match difference.kind:
        case CaseKind.MISSING_IN_LEDGER:
            return f"The report has a {movement} of {reported} that is not in the ledger."
        case CaseKind.MISSING_AT_PROVIDER:
            return f"The ledger has a {movement} of {booked} that no report shows."
        case CaseKind.UNKNOWN_LINE:
            return f"A line of {reported} has the unknown type “{difference.movement}”, so its money goes to suspense."
        case CaseKind.MONEY_IN_SUSPENSE:
            return f"The payment cannot account for a {movement} of {reported}, so that money goes to suspense."
    if movement.startswith("restated "):
        return f"The report gives {reported} for a line that was imported before as {booked}. The ledger is unchanged."
    return f"For this {movement}, the reports show {reported} and the ledger has {booked}."
