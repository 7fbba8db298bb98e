"""The replay engine's kernels. They are optional: with no C compiler, aebench installs and trains eagerly."""

import runpy

from setuptools import Extension, setup

library = runpy.run_path("aebench/engine/library.py")

setup(
    ext_modules=[
        Extension(
            f"aebench.engine.kernels.{library['file_stem'](build)}",
            ["aebench/engine/kernels/replay.c"],
            depends=["aebench/engine/kernels/vector.h"],
            extra_compile_args=[*library["FLAGS"], *flags],
            libraries=["m"],
            optional=True,
            py_limited_api=True,  # ctypes loads them, so one wheel serves every Python
        )
        for build, flags in library["BUILDS"].items()
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
