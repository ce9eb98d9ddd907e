"""Webhook subscriptions, and sending their messages."""
