"""What all trained models share: reading a new file, writing a table of results, and export."""
