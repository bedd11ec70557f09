"""What each request and each piece of evidence does to a disbursement. Nothing here reads or writes."""
