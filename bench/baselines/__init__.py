"""What a team would build instead of Payonce, written to be fast.

Both baselines do the happy path only. They keep no attempts, transitions, events or hash chain, have
no rate limit, and write no log line for a payment.
"""
