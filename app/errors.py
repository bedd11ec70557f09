"""Errors that are the caller's to fix. Anything else that is raised is a bug or an outage."""


class UsageError(Exception):
    """Bad input or a bad setting. The message is one line, fit to show as it is."""


class Refusal(UsageError):
    """A request that was refused and changed nothing. `code` is stable; programs may branch on it."""

    status = 400

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail


class Unauthorised(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404

    def __init__(self, what: str) -> None:
        super().__init__("not_found", f"There is no such {what}.")


class Conflict(Refusal):
    status = 409


class DuplicateReference(Conflict):
    def __init__(self, detail: str, **in_the_way: str | None) -> None:
        super().__init__("duplicate_reference", detail)
        self.in_the_way = in_the_way


class Invalid(Refusal):
    status = 422


class RetryLater(Refusal):
    def __init__(self, code: str, detail: str, retry_after_seconds: int) -> None:
        super().__init__(code, detail)
        self.retry_after_seconds = retry_after_seconds
