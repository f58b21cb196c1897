"""A stand-in for Pulumi Cloud on loopback, which the real CLI logs in to. See `Sandbox.use_service`."""

import pytest

both_backends = pytest.mark.parametrize("on_service", [False, True], ids=["file", "service"])
service_only = pytest.mark.parametrize("on_service", [True], ids=["service"])
