"""A payment's life.

Start at `states`, the table of transitions, and `guard`, the one function that applies a fact to a
payment. `intake` takes requests in, `dispatch` calls providers, and `inbox` hears their webhooks.
"""
