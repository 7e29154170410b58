# The tests of `improve FILE` on Windows and macOS. This workflow has not run yet.
name: Other systems

on:
  workflow_dispatch:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - system: macos-latest
            tests: tests/test_*.py
          # The other test files run POSIX shell lines, or send signals.
          - system: windows-latest
            tests: >-
              tests/test_other_systems.py tests/test_ladder.py tests/test_patches.py
              tests/test_models.py tests/test_dialects.py
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install -e '.[dev]'
      - name: The sandbox must start, or its tests would be skipped
        if: runner.os == 'macOS'
        run: python -c 'import improve; assert improve.Sandbox.works()'
      - run: python -m pytest -q -n auto ${{ matrix.tests }}
