"""The `target-gym` command."""
