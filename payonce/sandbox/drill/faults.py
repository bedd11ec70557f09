"""The faults of processes and servers, and how often each strikes."""

# Out of every twenty-five faults. Starting a process takes seconds of CPU, so kills are a minority.
FAULTS = {
    "kill web": 2,
    "kill relay": 1,
    "kill worker": 3,
    "kill beat": 1,
    "freeze web": 1,
    "freeze relay": 2,
    "freeze worker": 4,
    "freeze beat": 2,
    "wipe redis": 4,
    "kill redis": 2,
    "freeze redis": 1,
    "crash postgres": 2,
}
