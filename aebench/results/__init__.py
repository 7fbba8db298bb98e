"""Records, selection and statistics. Nothing here imports torch."""
