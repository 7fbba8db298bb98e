"""Data sets: NumPy readers and splits, and the LightningDataModules that wrap them."""
