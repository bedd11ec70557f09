"""The upgrade drill: an earlier release takes payments while it is replaced by this one."""
