"""Validating, scoring and deciding an order at checkout."""
