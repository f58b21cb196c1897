"""The tests start thousands of Pythons that import Pulumi's SDK and soon end. This makes them cheaper."""

import atexit
import gc
import os
import sys

TAKES_SHORTCUTS = os.environ.get("TEST_SHORTCUTS") != "off"

# Pulumi asks this in every operation, to find providers' SDKs. The tests' programs use none.
is_pip_list = sys.orig_argv[1:4] == ["-m", "pip", "list"]
if is_pip_list and TAKES_SHORTCUTS:
    os.write(1, b"[]\n")
    os._exit(0)
# Pulumi fills a missing virtual environment unasked, which would fetch a test's made-up names from PyPI.
# This guard is no shortcut, and is always on.
if sys.orig_argv[1:3] == ["-m", "pip"] and not is_pip_list:
    os.write(2, b"This stand-in only lists. Take tests/support/shortcuts off PYTHONPATH for the real pip.\n")
    os._exit(1)

if TAKES_SHORTCUTS:
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)


class OnFirstUse:
    """Delays the modules that `import pulumi` loads and that few programs use."""

    NAMES = ("pulumi.automation", "pulumi.policy", "pulumi.runtime._instrumentation")

    def find_spec(self, name, path, target=None):
        if name not in self.NAMES:
            return None
        from importlib import machinery, util

        spec = machinery.PathFinder.find_spec(name, path)
        if spec:
            spec.loader = util.LazyLoader(spec.loader)
        return spec


def kind_of(words):
    """Return the fork server that runs this command line, or None if there is none for it."""
    script = os.path.basename(words[0]) if words else ""
    if script in ("pulumi-language-python-exec", "pulumi-resource-folder"):
        return "program"
    if words[:3] == ["-u", "-m", "pulumi.dynamic"]:
        return "program"
    if script == "run_python.py":
        return "golden"
    return script if script in ("pulumi-pipeline", "inv") and "REAL_COMMANDS" not in os.environ else None


kind = kind_of(sys.orig_argv[1:]) if TAKES_SHORTCUTS else None
if kind and os.environ.get("FORK_SERVERS"):
    from forked import hand_over

    hand_over(f"{os.environ['FORK_SERVERS']}/{kind}")
# Only in programs and providers: the package's own commands import as they do for users.
if kind in ("program", "golden"):
    sys.meta_path.insert(0, OnFirstUse())
