"""The contract that every method must keep, as a check that anyone's method can run."""

from aebench.testing.contract import check_method

__all__ = ["check_method"]
