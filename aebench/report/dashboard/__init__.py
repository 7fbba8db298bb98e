"""A study on Weights & Biases."""
