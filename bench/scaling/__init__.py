"""How Payonce behaves when it is quiet, large, behind or spread over workers."""
