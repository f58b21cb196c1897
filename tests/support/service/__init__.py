"""A stand-in for Pulumi Cloud on loopback, which the real CLI logs in to. See `Sandbox.use_service`."""

import pytest

# A feature's story is in the quick tier only once, on the file backend.
both_backends = pytest.mark.parametrize(
    "on_service", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["file", "service"]
)
service_only = pytest.mark.parametrize("on_service", [True], ids=["service"])
