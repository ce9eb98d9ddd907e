"""The API's routes. Each translates a request and calls a service."""
