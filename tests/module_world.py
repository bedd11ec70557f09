"""Import this fixture to give a module one database, where its tests write nothing or keep to their own shop."""

import pytest

from tests.world import World, make_settings


@pytest.fixture(scope="module", name="world")
def one_world_per_module(databases, shared_servers, shared_simulator):
    name = databases.create()
    settings = make_settings(redis_url=shared_servers.redis_url, **databases.urls(name))
    with World(settings, shared_simulator) as world:
        yield world
    databases.drop(name)
