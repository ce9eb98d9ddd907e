"""The only code that depends on uvicorn's internals."""
