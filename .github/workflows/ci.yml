name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  AEBENCH_OFFLINE: "1"
  WANDB_ERROR_REPORTING: "false"

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: sudo apt-get update && sudo apt-get install -y qemu-user gcc-aarch64-linux-gnu
      - run: make install
      - run: make lint
      - run: make test
      - run: make test-slow
      - run: make docs
      - run: make wheel
      - run: make smoke
      - run: make regress
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: reports-${{ matrix.python }}
          path: multirun_outputs/*/report/

  # This job has never been run: aebench has been developed and tested on Linux alone.
  other-systems:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 120  # Windows cannot fork, so there each command of a test imports torch anew
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    env:
      OBJC_DISABLE_INITIALIZE_FORK_SAFETY: "YES"  # the tests' commands are forks of one process
    steps:
      - run: git config --global core.autocrlf false  # trial ids depend on the bytes of the tests' files
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
          cache: pip
      - run: python -m pip install -e ".[dev]"
      - run: aebench experiment=demo data.name=GunPoint seed=0 trainer.max_epochs=5 stack.workers=2
      - run: aebench-report multirun_outputs/demo
      - run: python -X utf8 -m pytest -q -n auto --dist loadfile -m "not slow and not real_data"
