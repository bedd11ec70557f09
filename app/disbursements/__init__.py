"""Paying sellers what their wallets hold, by a transfer at the provider or by a file for the bank.

They change as payments do: `guard` loads their records, has `rules` decide, and writes.
"""
