"""The payment service itself.

A function that is given a connection never commits. A function that is given an engine owns its
transactions, and only such a function may use the network, between them.
"""
