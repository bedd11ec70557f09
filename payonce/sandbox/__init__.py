"""Everything that runs Payonce on one machine: simulated providers, local servers and the demo."""
