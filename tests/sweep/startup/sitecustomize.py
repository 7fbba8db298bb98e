"""Python imports this at its start, so a worker that is no fork finds the command's simulated machine."""

import os
import sys

if "resource_tracker" not in " ".join(sys.orig_argv):
    from sweep import mocks

    getattr(mocks, os.environ["MOCK"])()
