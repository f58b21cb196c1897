"""Reads `.pulumi-pipeline.yaml`, and the other YAML and JSON files that people write."""
