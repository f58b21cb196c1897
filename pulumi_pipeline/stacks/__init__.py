"""The only code that starts or reads Pulumi."""
