"""Each module recognizes one kind of leak."""
