"""Putting a shared server back as it was at its start, so that no test sees another's data."""

from sqlalchemy import inspect, text

from app.store import state

# Every other table is emptied, including any that a later migration adds.
_KEPT = {"state", "activations", "snapshots", "keys", "sessions", "latecall_version"}
_KEPT_IN_PART = {"orders": "known_through IS NULL", "policies": "version > 1"}


class Reset:
    def __init__(self, server):
        self._server = server
        with server.business.database.read() as connection:
            self._tables = set(inspect(connection).get_table_names()) - _KEPT
            self._state = state.read(connection)._asdict()
        # The revision must only rise, and an old time would start the monitor during a test.
        del self._state["revision"], self._state["health_checked_at"]

    def __call__(self):
        with self._server.business.database.write() as connection:
            for table in self._tables:
                which = _KEPT_IN_PART.get(table, "true")
                connection.execute(text(f"DELETE FROM {table} WHERE {which}"))
            state.change(connection, **self._state)
            state.announce(connection)
        # Any request makes the server read its state again.
        self._server.ops.get("/policy")
