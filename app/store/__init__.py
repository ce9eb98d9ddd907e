"""Tables, queries and migrations: all the SQL."""
