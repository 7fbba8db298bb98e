"""From overrides to trials, and from trials to stacks at work."""
