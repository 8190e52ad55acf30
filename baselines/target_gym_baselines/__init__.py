"""Policies to compare against, and the protocol that scores them."""
