"""What is measured. `catalog` lists the metrics without importing torch; the other modules compute them."""
