"""Benchmarks. Each prints ratios from one run, since absolute times say more about the machine."""
