"""Our methods keep the public contract, and its check names what is wrong with methods that do not."""

import numpy as np
import pytest
import torch
from methods.oracles import CONFIGS, IMAGE, NETWORKS, TABLE, jacobian

from aebench import CPAAutoencoder, PerMember, UserError
from aebench.testing import check_method

EVERY_NETWORK = ["mlp", "tied", "linear_path", "conv", "sigmoid"]
DOUBLE = {
    "alternatives": {"corruption": "masking", "hidden_corruption": "masking", "constraint": "cae"},
    "idle": ["contraction", "k"],
}
# The codes only say where the decoder is probed. `update` has a case of its own below.
GROUP = {"alternatives": {"generators": "dense", "count": 2}, "idle": ["update"], "detached": ["net.encoder"]}
OPTIONS = {
    "dae": {"alternatives": {"corruption": "masking"}},
    "ddae_com": DOUBLE,
    "ddae_sep": DOUBLE,
    "lie1": GROUP,
    "lie2": GROUP,
    "orbit": {"alternatives": {"warps": "fixed"}},
    "sparse": {"alternatives": {"form": "l1"}},
    "aae": {"detached": ["net.encoder"]},
    "vq": {"detached": ["net"], "alternatives": {"parts": 2, "entries": 4}},
    "contrastive": {"detached": ["net.encoder"]},  # the decoder's term sends it no gradient
    "masked": {"alternatives": {"patch": 2}},
}


@pytest.mark.slow_after_first_case
@pytest.mark.parametrize("method", NETWORKS)
def test_our_methods(method):
    assert check_method(method, **OPTIONS.get(method, {})) == EVERY_NETWORK[: 4 if method == "lie2" else 5]


def only(*settings, method):
    """Checks one network, and that just these settings act."""
    idle = set(CONFIGS[method]) - {
        "name",
        "display_name",
        "_target_",
        "grid",
        "moves_in_finetuning",
        *settings,
    }
    return {"networks": {"mlp": {}}, "idle": idle, "detached": OPTIONS[method].get("detached", ())}


@pytest.mark.parametrize(
    ("method", "settings", "acting", "more"),
    [
        ("dae", {"corruption": "masking"}, "noise", {}),
        ("dae", {"corruption": "salt_pepper"}, "noise", {}),
        ("ddae_com", {"constraint": "cae"}, "contraction", {}),
        ("ddae_sep", {"constraint": "ksparse"}, "k", {}),
        ("ddae_sep", {"hidden_corruption": "salt_pepper"}, "hidden_noise", {"detached": ["net"]}),
        *(
            (m, {"generators": g}, "lam", {})
            for m in ("lie1", "lie2")
            for g in ("dense", "structured", "none")
        ),
        ("lie2", {"generators": "structured"}, "lam", {"shape": IMAGE}),
        (
            "lie2",
            {"generators": "dense", "update": "closed_form"},
            "update",
            {"networks": {"curve": {"latent": 1}}, "alternatives": {"update": "gradient"}},
        ),
        ("orbit", {}, "lam", {"shape": IMAGE}),
        ("orbit", {}, "neighbours", {"shape": TABLE}),
    ],
    ids=str,
)
def test_their_other_forms(method, settings, acting, more):
    options = only(acting, method=method) | more
    assert check_method(method, settings, **options) == list(options["networks"])


class Sound(CPAAutoencoder):
    def __init__(self, net, lam: PerMember):
        super().__init__(net)
        self.lam = self.per_member(lam)

    def penalty(self, x):
        return self.lam * self.term(x)

    def term(self, x):
        return self.encoder_slope(x).norm2()


def by_autograd(method, x):
    return method.lam * torch.stack([(jacobian(method.net.encode, row) ** 2).sum() for row in x[0]])


def check(method=Sound, **options):
    return check_method(method, {"lam": 0.5}, networks={"mlp": {}}, **options)


def test_a_class_of_ones_own_passes_with_its_reference():
    assert check_method(Sound, {"lam": 0.5}, reference=by_autograd) == EVERY_NETWORK


def size(self, x):
    return self.net.encode(x).square().sum(-1)


def backward_pass(self, x):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(size(self, x).sum(), x, create_graph=True)[0].square().sum(-1)


def functional_jacobian(self, x):
    found = torch.autograd.functional.jacobian(lambda v: size(self, v).sum(), x, create_graph=True)
    return found.square().sum(-1)


def log_volume(self, x):
    metric = self.encoder_slope(x).gram() + torch.eye(4, device=x.device)
    return torch.linalg.cholesky(metric).diagonal(dim1=-2, dim2=-1).log().sum(-1)


WRONG_TERMS = {
    "shapes.*shape \\(3, 3\\).*keepdim": lambda self, x: size(self, x).mean(1),
    "shapes.*loss is not finite": lambda self, x: (-size(self, x)).log(),
    "shapes.*gradient of net.* is not finite": lambda self, x: (0 * size(self, x)).sqrt(),
    "shapes.*float64.*not torch.float32": lambda self, x: size(self, x).double(),
    "shapes.*raised AttributeError.*'encod'": lambda self, x: self.net.encod(x),
    "stability.*weaker penalty": lambda self, x: 1e6 * size(self, x),
    "randomness.*self.random": lambda self, x: size(self, x + np.random.default_rng().random()),
    "gradient.*along net.encoder.*detached=": lambda self, x: size(self, x).detach(),
    "evaluation.*cannot be computed in inference mode.*encoder_slope": backward_pass,
    "evaluation.*different in inference mode": functional_jacobian,
    "stacking.*axis 0": lambda self, x: size(self, x) / size(self, x).mean(),
    "divergence.*NaN reaches": lambda self, x: size(self, x) + 0 * size(self, x).sum(),
    "divergence.*_ex functions": log_volume,
    "gpu.*CPU tensor": lambda self, x: size(self, x * torch.linspace(0, 1, x.shape[-1])),
    "gpu.*copied from the host": lambda self, x: size(self, x * torch.linspace(0, 1, x.shape[-1]).to(x)),
    "gpu.*in every step.*attribute": lambda self, x: size(self, x) * x.new_tensor([2.0]),
    "gpu.*host wait.*item": lambda self, x: size(self, x) if x.isfinite().all() else None,
    "gpu.*index.*host wait": lambda self, x: size(self, x) + 0 * x[x > 0].sum(),
    "gpu.*svd.*host wait": lambda self, x: size(self, x) * torch.linalg.svdvals(x)[:, :1],
    "settings.*model.lam=0.25 trains the network exactly as 0.5": lambda self, x: size(self, x) / self.lam,
}


@pytest.mark.parametrize("message", WRONG_TERMS)
def test_a_wrong_penalty_is_explained(message):
    with pytest.raises(AssertionError, match=f"Mine fails the {message}"):
        check(type("Mine", (Sound,), {"term": WRONG_TERMS[message]}))


class FirstMembersSetting(Sound):
    def __init__(self, net, lam: PerMember):
        super().__init__(net, [lam[0]] * len(lam))


class SharedParameter(Sound):
    def __init__(self, net, lam: PerMember):
        super().__init__(net, lam)
        self.centre = torch.nn.Parameter(torch.zeros(net.latent))


class SettingInAList(Sound):
    def __init__(self, net, lam: PerMember):
        super().__init__(net, lam)
        self.values = lam

    def penalty(self, x):
        return x.new_tensor(self.values)[:, None] * self.term(x)


class LateTensor(Sound):
    def prepare(self, rows):
        (self.centre,) = rows.fit(lambda x, shift, scale: [x.mean(0)])


class ForgottenNumber(Sound):
    factor = 1

    def prepare(self, rows):
        self.factor = 2

    def term(self, x):
        return self.factor * size(self, x)


class RewiredNetwork(Sound):
    def __init__(self, net, lam: PerMember):
        super().__init__(net, lam)
        net.encoder.layers = net.encoder.layers[::2]


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (FirstMembersSetting, "stacking.*member 2.*its own value"),
        (SharedParameter, "shapes.*centre has the shape \\(4,\\).*member axis"),
        (SettingInAList, "early stopping.*tensor attributes"),
        (LateTensor, "saving.*in the constructor"),
        (ForgottenNumber, "saving.*loss changes"),
        (RewiredNetwork, "saving.*layers of `net`"),
    ],
)
def test_wrong_state_is_explained(method, message):
    with pytest.raises(AssertionError, match=f"{method.__name__} fails the {message}"):
        check(method)


def test_a_penalty_that_is_not_its_reference_is_explained():
    summed_first = type(
        "Mine", (Sound,), {"term": lambda self, x: self.encoder_slope(x).matrix().sum((2, 3)) ** 2}
    )
    with pytest.raises(AssertionError, match=r"reference check.*mean penalty is"):
        check(summed_first, reference=by_autograd)
    with pytest.raises(AssertionError, match=r"reference's value, but not its gradient in net\.encoder"):
        check(reference=lambda method, x: by_autograd(method, x).detach())


def test_what_is_meant_can_be_declared():
    def term(self, x):
        return size(self, x * torch.linspace(0, 1, x.shape[-1])).detach()

    mine = type("Mine", (Sound,), {"term": term})
    assert check(mine, detached=["net.encoder"], idle=["lam"], gpu=False) == ["mlp"]


class Unannotated(CPAAutoencoder):
    def __init__(self, net, lam):
        super().__init__(net)
        self.lam = self.per_member(lam)


@pytest.mark.parametrize(
    ("method", "settings", "options", "cause"),
    [
        (Unannotated, {"lam": 1}, {}, "Annotate that argument"),
        (Sound, {}, {}, "do not match its constructor.*'lam'"),
        (Sound, {"lam": 1}, {"idle": ["lamb"]}, "Did you mean 'lam'"),
        (dict, {}, {}, "not a subclass of aebench.CPAAutoencoder"),
        ("dea", {}, {}, "Did you mean 'dae'"),
        ("cae", {"lambda": 1}, {}, "Did you mean 'model.lam'"),
        ("dae", {}, {"networks": {"mlp": {}}}, "another valid value for model.corruption"),
    ],
)
def test_a_wrong_call_is_a_user_error(method, settings, options, cause):
    with pytest.raises(UserError, match=cause):
        check_method(method, settings, **options)
