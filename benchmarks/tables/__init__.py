"""The manual's result tables, each a function of stored studies."""
