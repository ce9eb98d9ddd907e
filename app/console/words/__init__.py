"""What people read in place of the codes that the services use."""

from typing import Any

from app.console.words import calls, figures, files, settings

TABLES: dict[str, dict[Any, Any]] = {}
"""Every table of the modules here, by its name. Tables that share a name are joined."""

for _module in (calls, figures, files, settings):
    for _name, _table in vars(_module).items():
        if _name.isupper() and isinstance(_table, dict):
            TABLES[_name] = TABLES.get(_name, {}) | _table
