"""`removed:` retires stacks whose files are gone: a deploy destroys them, and then removes them."""
