"""Commanding units a turn at a time: what each one sees, and the orders that it can be given."""
