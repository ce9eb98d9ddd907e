"""Connections, transactions and bulk access, on SQLite and PostgreSQL."""
