"""One module a screen: each reads a request, calls the services and shows a template."""
