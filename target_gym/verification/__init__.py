"""Verification of a device against recorded episodes, for `target-gym check`."""
