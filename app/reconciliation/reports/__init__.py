"""Reading a provider's settlement report from a CSV file. Its header says which format it is."""

from app.reconciliation.reports.adyen import MAY_BE_RETRIED, SETTLED_ELSEWHERE
from app.reconciliation.reports.contract import MAX_BYTES, MAX_ROW_CHARACTERS, BadReport, ReadOptions, Report
from app.reconciliation.reports.reading import read_report
from app.reconciliation.reports.table import check_size

__all__ = [
    "MAX_BYTES",
    "MAX_ROW_CHARACTERS",
    "MAY_BE_RETRIED",
    "SETTLED_ELSEWHERE",
    "BadReport",
    "ReadOptions",
    "Report",
    "check_size",
    "read_report",
]
