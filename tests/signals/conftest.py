from tests.fronts.in_process import repo  # noqa: F401
