"""GitHub and GitLab, behind the interface in `host.py`."""
