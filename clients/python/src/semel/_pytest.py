"""The pytest plugin: one sandbox for each process, and an organization for each test."""

from collections.abc import Iterator
from contextlib import ExitStack

import pytest

from .testing import Organization, Sandbox


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("semel_setup", "the setup file from which the semel fixture starts")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "semel(setup, policy, rate_limit_per_minute, time_zone): the settings of the semel fixture",
    )


@pytest.fixture(scope="session")
def semel_sandbox() -> Iterator[Sandbox]:
    """The running sandbox. Under pytest-xdist, each worker has its own."""
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def semel(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Organization]:
    """This test's own organization. The environment points every client at it."""
    marker = request.node.get_closest_marker("semel")
    settings = dict(marker.kwargs if marker else {})
    setup = settings.pop("setup", None if settings else request.config.getini("semel_setup"))
    if setup and settings:
        pytest.fail(f"semel's setup cannot go with {', '.join(settings)}", pytrace=False)
    with ExitStack() as ending:
        if setup:
            # Every test gets the same ids and keys, so each needs a sandbox of its own.
            organization = ending.enter_context(Sandbox(request.config.rootpath / setup)).first
        else:
            organization = request.getfixturevalue("semel_sandbox").organization(**settings)
            ending.callback(organization.owner, "DELETE", "/_sandbox/organization")
        for name, value in organization.env.items():
            monkeypatch.setenv(name, value)
        yield organization
