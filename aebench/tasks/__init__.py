"""One package a task, named as in `task=NAME`. The other layers know a task only through `base.Task`."""
