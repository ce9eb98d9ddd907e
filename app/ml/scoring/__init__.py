"""Probabilities, reasons and suggested promises from a trained model."""
