from collections.abc import Sequence

from torch import Tensor

from aebench.datamodules.loader import Batch
from aebench.methods.ddae import DoubleDenoising
from aebench.methods.objective import Loss


class Separate(DoubleDenoising):
    """A step on the input term, then one on the hidden term of the new weights' code (Eqs. 15 and 16)."""

    def objectives(self) -> Sequence[Loss]:
        seen: list[Tensor] = []  # both steps encode the same corrupted rows

        def first(batch: Batch) -> Tensor:
            seen.append(self.corrupt(batch.x))
            return self.input_term(batch.x, self.net.encode(seen[0]))

        def second(batch: Batch) -> Tensor:
            return self.hidden_term(self.net.encode(seen[0]))

        return first, second
