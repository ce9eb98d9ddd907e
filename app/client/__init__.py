"""Calling a running latecall over HTTP, as an order system does."""
