import pytest

from app.providers import ADAPTERS


@pytest.fixture(params=[kind for kind, adapter in ADAPTERS.items() if adapter.form_field])
def any_shop(request, world):
    """At each provider that takes cards from a form."""
    return world.add_shop(kind=request.param)
