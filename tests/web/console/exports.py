"""Reading what the console exports."""

import csv
import io


def rows_of(reply):
    assert (reply.status_code, reply.mimetype) == (200, "text/csv")
    return list(csv.reader(io.StringIO(reply.data.decode("utf-8-sig"), newline="")))
