"""The schema. Every time is an instant: UTC microseconds in a BIGINT."""
