"""Scenario files as tasks to train on."""
