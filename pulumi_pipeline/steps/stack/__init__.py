"""The runner of a Pulumi stack."""
