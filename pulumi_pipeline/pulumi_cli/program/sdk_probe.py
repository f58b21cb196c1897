"""Says whether a Python has the Pulumi SDK, and its bytecode.

Other Pythons run this as a script, so it imports nothing of ours.
"""

import os
from importlib.util import cache_from_source, find_spec


def sdk_state() -> str:
    sdk, standard = find_spec("pulumi"), find_spec("tabnanny")
    if sdk is None or sdk.origin is None:
        return "absent"
    # No program imports these, so they have bytecode only if an installer compiled everything.
    unused = (os.path.join(os.path.dirname(sdk.origin), "provider/__init__.py"), standard and standard.origin)
    is_compiled = all(file and os.path.exists(cache_from_source(file)) for file in unused)
    return "compiled" if is_compiled else "source"


if __name__ == "__main__":
    print(sdk_state())
