"""The tests start thousands of Pythons that import Pulumi's SDK and soon end. This makes them cheaper."""

import atexit
import gc
import sys

gc.set_threshold(1_000_000)
atexit.register(gc.freeze)


class OnFirstUse:
    """`import pulumi` loads these, and few programs use them."""

    NAMES = ("pulumi.automation", "pulumi.policy", "pulumi.runtime._instrumentation")

    def find_spec(self, name, path, target=None):
        if name not in self.NAMES:
            return None
        from importlib import machinery, util

        spec = machinery.PathFinder.find_spec(name, path)
        if spec:
            spec.loader = util.LazyLoader(spec.loader)
        return spec


# Only in programs and providers: the package's own commands import as they do for users.
STARTERS = ("pulumi-language-python-exec", "pulumi.dynamic", "goldens/run_python.py")
if any(word.endswith(STARTERS) for word in sys.orig_argv):
    sys.meta_path.insert(0, OnFirstUse())
