"""The fault drill: real processes under seeded faults, judged by a checker that shares no code with `app`."""

import sys
from pathlib import Path

# Its clients use payonce-client, which the wheel has in the same folder as the checkout does.
sys.path.append(str(Path(__file__).parents[3] / "client"))
