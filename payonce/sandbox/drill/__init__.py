"""The fault drill: real processes under seeded faults, judged by a checker that shares no code with `app`."""
