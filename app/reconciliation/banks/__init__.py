"""Bank statements confirm that payouts arrived and that disbursements left."""
