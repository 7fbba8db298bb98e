"""A module of the user's own, which their method imports."""


def size(codes):
    return codes.square().sum(-1)
