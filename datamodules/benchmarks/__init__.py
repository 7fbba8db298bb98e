"""One reader for each family of public data sets. None imports torch."""
