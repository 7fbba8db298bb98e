"""Hydra prefers our config to a user's of the same name. A name that we take later must not displace one."""

from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.config_loader import ConfigLoader

ADDED_SINCE_0_1 = {
    "model/aae",
    "model/contrastive",
    "model/untrained",
    "model/vq",
    "data/ett",
    "net/temporal",
    "data/tsbad",
}


class _Namesakes(FileConfigSource):
    def is_config(self, config_path: str) -> bool:
        return config_path.removesuffix(".yaml") in ADDED_SINCE_0_1 and super().is_config(config_path)


def prefer_users_namesakes(loader: ConfigLoader) -> None:
    sources = loader.get_sources()
    sources[:0] = [_Namesakes("namesakes", s.path) for s in sources if s.provider == "command-line"]
