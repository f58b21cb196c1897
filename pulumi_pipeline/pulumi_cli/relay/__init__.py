"""The relay stands between a program and Pulumi's resource monitor, for the length of one operation."""

import os

# Read as gRPC is first imported. Its fork handlers would log to the terminal, and stall, each time
# another step starts a process.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
