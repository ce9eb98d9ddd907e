"""Keys, the policy and backups."""
