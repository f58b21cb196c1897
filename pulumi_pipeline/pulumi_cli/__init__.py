"""The only code that starts Pulumi or reads what it writes."""
