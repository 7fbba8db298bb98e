"""What the harness's fork server does once, so that no command has to."""

import gc

import pytest  # noqa: F401
import sweep.harness  # noqa: F401

import aebench.cli
import aebench.runner.command
import aebench.runner.dispatch  # noqa: F401
from aebench.sweep.single import shipped_configs

shipped_configs().compose({"data": "orbit"})  # Hydra's parser is slow the first time
gc.freeze()  # or each fork's first collection copies every page
