"""What a study already holds of a plan, and what follows when more trials finish."""
