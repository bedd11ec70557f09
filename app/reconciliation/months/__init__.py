"""Closing a merchant's months, and each month's report."""
