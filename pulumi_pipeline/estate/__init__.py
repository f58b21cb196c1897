"""What exists: config, discovery, edges, changes and selection."""
