"""What the repository defines: its config, projects, stacks, edges and changed files."""
