"""The pytest plugin: one sandbox for each process, and an organization for each test."""

from collections.abc import Iterator

import pytest

from .testing import Organization, Sandbox


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "semel(policy, rate_limit_per_minute, time_zone): the settings of the semel fixture",
    )


@pytest.fixture(scope="session")
def semel_sandbox() -> Iterator[Sandbox]:
    """The running sandbox. Under pytest-xdist, each worker has its own."""
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def semel(
    semel_sandbox: Sandbox, request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Organization]:
    """This test's own organization. The environment points every client at it."""
    marker = request.node.get_closest_marker("semel")
    organization = semel_sandbox.organization(**(marker.kwargs if marker else {}))
    for name, value in organization.env.items():
        monkeypatch.setenv(name, value)
    yield organization
    organization.owner("DELETE", "/_sandbox/organization")
