"""The piecewise-affine view of a network: slopes, regions and their neighbours."""
