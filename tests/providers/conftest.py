from tests.payments.conftest import reused_world, world

__all__ = ["reused_world", "world"]
