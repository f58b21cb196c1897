"""What the repository defines: every step, its declared edges and its files."""
