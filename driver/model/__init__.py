"""Data only: the config, the settings, verdicts and results."""
