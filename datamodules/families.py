"""One LightningDataModule per family. `catalog.reader` finds the module that reads its files."""

from aebench.datamodules.base import StackDataModule


class UCRDataModule(StackDataModule):
    family = "ucr"


class UCIDataModule(StackDataModule):
    family = "uci"


class SpliceDataModule(StackDataModule):
    family = "splice"


class MNISTDataModule(StackDataModule):
    family = "mnist"


class ShapesDataModule(StackDataModule):
    family = "shapes"


class ImagesDataModule(StackDataModule):
    family = "images"


class ADBenchDataModule(StackDataModule):
    family = "adbench"


class SKABDataModule(StackDataModule):
    family = "skab"


class ETTDataModule(StackDataModule):
    family = "ett"


class TSBADDataModule(StackDataModule):
    family = "tsbad"


class OrbitDataModule(StackDataModule):
    family = "orbit"


class FileDataModule(StackDataModule):
    family = "file"


class OwnDataModule(StackDataModule):
    family = "own"


DATAMODULES = {module.family: module for module in StackDataModule.__subclasses__()}
