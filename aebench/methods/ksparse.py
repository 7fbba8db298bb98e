from aebench.errors import UserError
from aebench.methods.base import CPAAutoencoder, PerMember
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.layers import TopK


class KSparse(CPAAutoencoder):
    """Keep only the k largest code units (Makhzani and Frey, 2013)."""

    def __init__(self, net: Autoencoder, k: PerMember) -> None:
        super().__init__(net)
        sparsify(self, k)

    def on_train_epoch_start(self) -> None:
        tighten(self)


def sparsify(method: CPAAutoencoder, k: PerMember) -> None:
    """Make the code k-sparse. A k below 1 is a fraction of the code."""
    latent = method.net.latent
    given = method.per_member(k, "k", latent)
    if any(value == 0 or (value > 1 and value % 1) for value in k):
        raise UserError("model.k must be a whole number of code units, or a fraction of the code above 0.")
    method.net.encoder.sparsity = TopK(given.where(given >= 1, given * latent).round().clamp_min(1))


def tighten(method: CPAAutoencoder) -> None:
    """Let k fall from the whole code to its target over the first half of training, so that no unit dies."""
    if method.net.encoder.sparsity:
        method.net.encoder.sparsity.slack = max(0.0, 1 - 2 * method.progress)
