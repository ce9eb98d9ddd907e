"""Training, backtesting, comparing and activating models."""
