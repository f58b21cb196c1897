"""The tests start thousands of short-lived Pythons, which import sooner with fewer garbage collections."""

import gc

gc.set_threshold(200_000)
