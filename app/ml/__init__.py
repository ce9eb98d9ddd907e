"""Histories, features, the pipeline and model folders."""
