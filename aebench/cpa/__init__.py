"""The piecewise-affine view of a network: Jacobians, regions and their neighbours."""
