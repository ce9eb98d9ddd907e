"""Pages for agents and operations."""
