"""The tests start thousands of short-lived Pythons, which needn't collect garbage as they start and end."""

import atexit
import gc

gc.set_threshold(1_000_000)
atexit.register(gc.freeze)
