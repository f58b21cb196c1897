"""The leak canary's rules and scanner."""
