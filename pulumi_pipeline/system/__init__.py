"""Child processes, interrupts, threads and the cache. Nothing here knows of Pulumi or git."""
