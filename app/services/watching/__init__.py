"""Watching open orders until their promise: their events, their outlook, and the watcher."""
