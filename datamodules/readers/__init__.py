"""One reader per data family. None imports torch."""
