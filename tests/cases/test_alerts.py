"""Telling a person about a case."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from structlog.testing import capture_logs

from app import cases
from app.cases import CaseKind, Problem
from tests.cases.troubles import crash_until_parked, run_once

SECRET_PATH = "/services/very-secret"
OK = b"HTTP/1.0 200 OK\r\n\r\n"
PROBLEM = Problem(CaseKind.UNKNOWN_PAYMENT, "pi_1", "Ask <!channel> & co.")


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.wfile.write(self.server.replies.pop(0) if self.server.replies else OK)


@pytest.fixture
def slack(world):
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.bodies, server.replies = [], []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        world.configure(alert_url=f"http://127.0.0.1:{server.server_port}{SECRET_PATH}")
        yield server
        server.shutdown()


def open_case(world):
    with world.engine.begin() as conn:
        return cases.open_case(conn, PROBLEM, merchant_id=None)


def test_only_a_case_that_committed_is_logged(world):
    with capture_logs() as logs:
        with world.engine.connect() as rolled_back:
            cases.open_case(rolled_back, PROBLEM, merchant_id=None)
        case = open_case(world)
        world.work()

    assert [(line["event"], line["log_level"], line["case_id"]) for line in logs] == [
        ("case_opened", "warning", case.id)
    ]


def test_a_problem_is_posted_once_as_slack_text_that_mentions_nobody(world, slack):
    case = open_case(world)
    assert open_case(world) is None

    world.settle()

    summary = "Ask &lt;!channel&gt; &amp; co."
    assert slack.bodies == [
        {"text": f"Payonce opened a case, unknown_payment: {summary}\nSee: payonce cases show {case.id}"}
    ]


def test_an_alert_is_retried_until_it_is_taken_and_its_url_is_never_logged(world, slack, caplog):
    slack.replies += [
        b"",
        b"HTTP/1.0 500 Oops\r\nnot a header\r\n\r\n",
        b"HTTP/1.0 307 Moved\r\nLocation: /elsewhere\r\n\r\n",
    ]
    open_case(world)

    with capture_logs() as logs:
        world.settle()

    troubles = [line["trouble"] for line in logs if line["event"] == "alert_not_delivered"]
    assert (troubles, len(slack.bodies)) == (["ProtocolError", "HTTP 500", "HTTP 307"], 4)
    assert world.count("outbox", "state <> 'finished'") == 0
    assert SECRET_PATH not in f"{logs} {caplog.text}"


def test_a_late_alert_says_that_its_case_has_closed(world, slack):
    open_case(world)
    with world.engine.begin() as conn:
        cases.settle(conn, [PROBLEM.subject], "Found.")

    run_once(world)

    assert "closed since" in slack.bodies[0]["text"]


def test_alerts_that_crash_do_not_breed_cases(world):
    open_case(world)

    crash_until_parked(world, "alert")

    assert world.count("outbox", "state = 'parked'") == 2
    assert world.open_cases() == ["unknown_payment", "parked"]
