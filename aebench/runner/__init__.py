"""Getting planned trials trained: stacks, jobs, workers, launchers and progress."""
