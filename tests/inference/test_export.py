"""`aebench-export`: each kind of model, run from its file on rows that the command's own check never saw."""

import json
from argparse import Namespace

import numpy as np
import onnxruntime
import pytest
import torch
from inference.files import OWN

from aebench import load_model
from aebench.api.commands import export

MODELS = [
    ("codes", "pca", ".pt2"),
    ("codes", "ksparse", ".pt2"),
    ("classes", "ksparse", ".onnx"),
    ("gaps", "dae", ".onnx"),
    ("faults", "dae", ".onnx"),
    ("log faults", "pca", ".pt2"),
    ("conv", "ae", ".onnx"),
    ("conv", "ae", ".pt2"),
    ("own", "ae", ".onnx"),
    ("own", "ae", ".pt2"),
    ("projected", "ae", ".onnx"),
]


def outputs(file, x):
    if file.suffix == ".onnx":
        return onnxruntime.InferenceSession(file).run(None, {"x": x.numpy()})
    found = torch.export.load(file).module()(x)
    return [found] if isinstance(found, torch.Tensor) else found


@pytest.mark.slow
@pytest.mark.parametrize(("name", "method", "suffix"), MODELS)
def test_the_file_gives_what_the_model_gives(name, method, suffix, study, tmp_path):
    file = tmp_path / f"model{suffix}"
    flags = [f"--method={method}", f"--config-dir={OWN}", *["--windows"] * name.startswith("log")]
    assert export([str(study(name)), *flags, f"--out={file}"]) == 0
    assert not any(place in file.read_bytes() for place in (b"/aebench/", b"site-packages", bytes(OWN)))
    model = load_model(study(name), method=method, config_dir=OWN).requires_grad_(False)
    x = (
        model.fill + model.scale * torch.tensor(np.random.default_rng(1).normal(size=(300, len(model.fill))))
    ).float()
    x[::3, 1] = torch.nan
    expected = model(x)
    for found, wanted in zip(outputs(file, x), expected if "faults" in name else [expected], strict=True):
        np.testing.assert_allclose(np.asarray(found, float), wanted, rtol=1e-3, atol=1e-4)


def test_a_users_network_is_exported_only_without_its_projection(study, tmp_path, capsys):
    file = tmp_path / "model.pt2"
    arguments = [str(study("own projected")), f"--config-dir={OWN}", f"--out={file}"]
    assert export(arguments) == 2 and "--unprojected" in capsys.readouterr().err
    assert export([*arguments, "--unprojected"]) == 0
    model, x = load_model(study("own projected"), config_dir=OWN), torch.ones(3, 16)
    model.projection = None
    torch.testing.assert_close(outputs(file, x)[0], model(x))


def test_the_code_is_exported_with_the_features_names(study, tmp_path):
    assert export([str(study("codes")), "--method=dae", "--code", f"--out={tmp_path}/a.onnx"]) == 0
    model, session = (
        load_model(study("codes"), method="dae"),
        onnxruntime.InferenceSession(tmp_path / "a.onnx"),
    )
    assert json.loads(session.get_modelmeta().custom_metadata_map["features"]) == model.columns
    x = np.ones((1, len(model.columns)), "f4")
    np.testing.assert_allclose(session.run(["code"], {"x": x})[0], model.encode(x).detach(), atol=1e-4)


@pytest.mark.parametrize(
    ("decoder", "message"),
    [
        (lambda self, code: self.back(code) + torch.rand_like(code).sum(), "differs from the model's"),
        (lambda self, code: self.back(code) * (2 if code.sum() > 0 else 1), "cannot be exported"),
    ],
)
def test_a_file_that_fails_its_check_is_not_kept(decoder, message, study, tmp_path, capsys):
    from aebench import UserError
    from aebench.inference import export

    model = load_model(study("own"), config_dir=OWN)
    (layer,) = model.net.decoder.layers
    module, layer.vectorised = layer.code[0].module, False
    module.__class__ = type("Changed", (type(module),), {"decoder": decoder})
    (file := tmp_path / "model.pt2").write_text("earlier")
    with pytest.raises(UserError, match=message):
        export.export(model, file, Namespace(code=False, unprojected=False))
    assert file.read_text() == "earlier" and list(tmp_path.iterdir()) == [file]
