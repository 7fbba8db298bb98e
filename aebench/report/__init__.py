"""Tables, figures, the HTML page and W&B. Nothing here imports torch."""
