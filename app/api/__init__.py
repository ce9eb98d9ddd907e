"""HTTP: routes and schemas, no rules."""
