"""Hydra accepts only plugins that live in this namespace."""

from aebench.runner import sweeper


class StackSweeper(sweeper.StackSweeper):
    pass
