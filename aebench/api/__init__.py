"""The public Python API, which `aebench/__init__.py` lists, and the commands that use a trained model."""
