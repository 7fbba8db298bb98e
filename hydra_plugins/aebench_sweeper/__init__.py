"""Hydra accepts only plugins that live in this namespace."""

from aebench.sweep import sweeper


class StackSweeper(sweeper.StackSweeper):
    pass
