"""Turning orders into the numbers that a model takes."""
