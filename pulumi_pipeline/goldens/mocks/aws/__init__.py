"""Made-up but plausible answers from AWS."""
