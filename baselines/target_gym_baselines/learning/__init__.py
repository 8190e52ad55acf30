"""Trainers, their checkpoints, and the policies that they produce."""
