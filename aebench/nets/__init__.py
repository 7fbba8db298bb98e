"""Stacked layers and the autoencoders built from them."""
