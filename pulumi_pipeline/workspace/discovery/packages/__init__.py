"""Reads package manifests, to find the repository's packages and lock files that each program depends on."""
