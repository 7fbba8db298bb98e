from aebench.methods.base import CPAAutoencoder


class Plain(CPAAutoencoder):
    """No regularizer."""
