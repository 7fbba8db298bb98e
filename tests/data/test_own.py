"""Data that a user's own code gives."""

import numpy as np
import pandas as pd
import pytest
import torch
from pytorch_lightning import LightningDataModule
from torch.utils import data

from aebench.datamodules.files import own
from aebench.errors import UserError

X = np.random.default_rng(0).normal(size=(30, 2, 5)).astype(np.float32)
Y = np.arange(30) % 3
PAIRS = data.TensorDataset(torch.tensor(X), torch.tensor(Y))


class Stream(data.IterableDataset):
    def __iter__(self):
        return ({"kind": "abc"[y], "signal": x} for x, y in zip(X, Y, strict=True))


class Split(LightningDataModule):
    """As people write them: an unseeded split, a shuffle, and a dropped last batch."""

    def setup(self, stage):
        if stage == "fit":
            self.train, self.val = data.random_split(data.Subset(PAIRS, range(24)), [19, 5])
        else:
            self.test = data.Subset(PAIRS, range(24, 30))

    def train_dataloader(self):
        return data.DataLoader(self.train, 4, shuffle=True, drop_last=True)

    def val_dataloader(self):
        return [data.DataLoader(self.val, 4)]

    def test_dataloader(self):
        return data.DataLoader(self.test, 4)


class Sampled(LightningDataModule):
    """Both loaders hold all the rows, and only their samplers tell the parts apart."""

    def train_dataloader(self):
        return data.DataLoader(PAIRS, 4, sampler=data.SubsetRandomSampler(range(20)))

    def test_dataloader(self):
        return data.DataLoader(PAIRS, 4, sampler=range(20, 30))


class TrainOnly(LightningDataModule):
    def train_dataloader(self):
        return data.DataLoader(PAIRS, 7, sampler=data.WeightedRandomSampler(1.0 + Y, 5))


@pytest.mark.parametrize(
    "source",
    [(X, Y), (torch.tensor(X).double(), Y.tolist()), (X, np.eye(3)[Y]), PAIRS, Stream(), TrainOnly()],
    ids=["arrays", "tensor", "one-hot", "dataset", "stream", "weighted"],
)
def test_every_form_gives_the_same_data(source):
    dataset = own.dataset_of(source, "mine")
    assert dataset.digest == own.dataset_of((X, Y), "other").digest
    assert (dataset.kind, dataset.shape, dataset.test_start, len(dataset.classes)) == (
        "series",
        (2, 5),
        None,
        3,
    )
    np.testing.assert_array_equal(dataset.x, X.reshape(30, 10))
    np.testing.assert_array_equal(dataset.y, Y)


def test_a_data_module_keeps_its_parts_and_is_the_same_whatever_the_global_seed(monkeypatch):
    monkeypatch.setattr(own, "resolve_name", {"Split": Split}.get)
    state = torch.manual_seed(5).get_state()
    dataset = own.read(name="mine", _target_="Split")
    assert torch.equal(torch.get_rng_state(), state)
    torch.manual_seed(6)
    assert own.read(name="mine", _target_="Split").digest == dataset.digest
    assert (dataset.test_start, dataset.val_size) == (24, 5)
    np.testing.assert_array_equal(np.sort(dataset.x[:24], 0), np.sort(X[:24].reshape(24, 10), 0))
    np.testing.assert_array_equal(dataset.x[24:], X[24:].reshape(6, 10))


def test_samplers_are_obeyed_so_that_no_test_row_is_trained_on():
    dataset = own.dataset_of(Sampled(), "mine")
    assert (len(dataset.x), dataset.test_start) == (30, 20)


@pytest.mark.parametrize(("validated", "left"), [(range(20, 30), None), (range(17, 25), 3)])
def test_test_rows_never_serve_as_validation_rows(validated, left):
    module = Sampled()
    module.val_dataloader = lambda: data.DataLoader(PAIRS, 4, sampler=validated)
    dataset = own.dataset_of(module, "mine")
    assert (dataset.val_size, len(dataset.x)) == (
        left,
        30 + (left or 0),
    ) and "test rows too" in dataset.notes[0]


def test_frames_pixels_and_targets():
    assert own.dataset_of(pd.DataFrame(X[:, 0], columns=list("abcde")), "mine").columns == tuple("abcde")
    assert own.dataset_of(np.arange(48, dtype=np.uint8).reshape(3, 1, 4, 4), "mine").x.max() == np.float32(
        47 / 255
    )
    assert own.dataset_of((X, X), "mine").y is None
    assert own.dataset_of(1e9 + X[:, 0].astype(float), "mine").x.std(0).min() > 0.5


class Huge(data.Dataset):
    def __len__(self):
        return 10**9

    def __getitem__(self, row):
        return np.zeros(100)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "not NoneType"),
        (X[:, 0, 0], r"shape \(30,\)"),
        ((X, Y[:5]), "30 rows, but 5 labels"),
        ([[1, 2], [3], [4]], "one shape"),
        (data.ConcatDataset([PAIRS, data.TensorDataset(torch.ones(3, 4), torch.ones(3))]), "one shape"),
        ([["a"], ["b"], ["c"]], "must hold numbers"),
        (data.StackDataset(x=X, site=Y, label=Y), "entries x, site, label"),
        (X * np.inf, "infinite"),
        (Huge(), "the limit"),
        (np.broadcast_to(0.0, (10**6, 10**6)), "the limit"),
        (LightningDataModule(), "no training rows"),
    ],
)
def test_mistakes_are_named(source, message):
    with pytest.raises(UserError, match=message):
        own.dataset_of(source, "mine")
