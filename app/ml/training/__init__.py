"""Fitting, choosing and backtesting models."""
