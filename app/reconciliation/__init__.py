"""Finding what did not converge by itself: the sweep, the audit, and fixes for cases."""
