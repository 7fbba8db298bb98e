"""Putting a study's winner to work: `aebench-apply` and `aebench-export`."""
