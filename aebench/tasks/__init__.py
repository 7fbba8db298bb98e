"""One file a task, named as in `task=NAME`. Each ends with its `TASK`, and imports torch only to train."""
