"""A simulated business to try latecall on."""
