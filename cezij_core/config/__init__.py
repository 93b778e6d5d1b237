"""The config file's sections."""
