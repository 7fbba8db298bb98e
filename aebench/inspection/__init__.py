"""Numbers and figures on one trained network's geometry."""
