"""Saved models: their folders and manifests, and loading them safely."""
