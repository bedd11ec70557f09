"""The faults of processes and servers, and how often each strikes."""

# Out of every twenty-five faults. Starting a process takes seconds of CPU, so kills are a minority.
FAULTS = {
    "kill web": 2,
    "kill relay": 1,
    "kill worker": 3,
    "kill beat": 1,
    "freeze web": 1,
    "freeze relay": 1,
    "freeze worker": 3,
    "freeze beat": 1,
    "wipe redis": 3,
    "kill redis": 2,
    "freeze redis": 1,
    "crash postgres": 2,
    "promote postgres": 1,
    "cut postgres": 1,
    "cut redis": 1,
    "cut provider": 1,
}

# One process's clock is wrong throughout: each kind's in turn, ahead and then behind.
# By more than the five minutes that a webhook's signature allows.
CLOCK_ERRORS_SECONDS = (420, -420)
FAULTS_PER_CLOCK = 2

_REPORTED_BY_VERB = {"promote": "postgres_failover", "cut": "network_partition"}


def reported_as(name: str) -> str:
    """The fault's key in `process_faults_by_kind`."""
    return _REPORTED_BY_VERB.get(name.split()[0], name)
