"""The readers of a user's own files and code. None imports torch."""
