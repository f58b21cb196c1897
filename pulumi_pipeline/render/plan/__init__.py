"""Groups and compares a plan's changes, for the terminal and for Markdown alike."""
