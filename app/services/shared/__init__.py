"""What the other services have in common."""
