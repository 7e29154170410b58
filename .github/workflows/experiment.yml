# Runs the full comparison of improve-evolve's search with its rival and its ablations, and attaches
# the tables.
name: Experiment

on:
  workflow_dispatch:
    inputs:
      seeds:
        description: Paired seeds in each cell
        type: number
        default: 20

permissions:
  contents: read

jobs:
  compare:
    runs-on: ubuntu-latest
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make .venv/dev
      - name: Compare
        env:
          SEEDS: ${{ inputs.seeds }}
        run: |
          .venv/bin/improve-evolve experiment --seeds "$SEEDS"
          cat results/experiment/comparison.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        with:
          name: experiment
          path: results/experiment
          if-no-files-found: error
