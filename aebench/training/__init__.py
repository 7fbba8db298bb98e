"""Training one stack of trials."""
