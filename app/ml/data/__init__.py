"""The types that the other ml packages share: fields, histories and arrays."""
