"""latecall: warn customers before their order is late."""
