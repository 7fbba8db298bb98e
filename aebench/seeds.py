"""Seeds for named random streams."""

from hashlib import blake2b


def seed_for(*names: object) -> int:
    """A seed that depends on `names` alone, in every process."""
    return int.from_bytes(blake2b(repr(names).encode(), digest_size=7).digest())
