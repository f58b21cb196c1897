"""Resource goldens for pytest."""
