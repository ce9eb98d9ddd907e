"""Turning a table or stored orders into a history, and choosing its usable columns."""
