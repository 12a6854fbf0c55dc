"""The schema of a config: frozen pydantic models, whose validation reads no file and imports no user code."""
