"""The same tasks through other interfaces, and the contract test."""
