from tests.commands.in_process import repo  # noqa: F401
