# Lets the search improve itself for a while, and pushes what the gate kept. The next run goes on
# from there.
name: Evolve

on:
  workflow_dispatch:
    inputs:
      minutes:
        description: Start no generation after so many minutes
        type: number
        default: 30

concurrency: evolve

permissions:
  contents: read

jobs:
  climb:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Go on from the last run, with today's gate
        run: |
          if git rev-parse -q --verify origin/improve/self; then
            git switch --detach origin/improve/self
            git -c user.name=auto-improve -c user.email=auto-improve@localhost \
              merge --no-edit "$GITHUB_SHA"
          fi
      - name: Install
        run: |
          # So that the sandbox can give the tests a loopback of their own.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 || true
          make .venv/dev
      - name: Climb
        env:
          MINUTES: ${{ inputs.minutes }}
        run: >-
          .venv/bin/improve-evolve run --self --max-minutes "$MINUTES" --max-iterations 100
          --test 'python -m pytest -q -n auto' --test-timeout 1800
      - name: Pack the branch and its records
        if: ${{ !cancelled() && hashFiles('results/self.tsv') != '' }}
        run: |
          git bundle create results/self.bundle improve/self
          cat results/self.files/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: evolve
          path: results/self.*
          if-no-files-found: error

  # A job of its own, so that no candidate ever runs beside a token that can write.
  push:
    needs: climb
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/download-artifact@v7
        with:
          name: evolve
          path: results
      - run: |
          git fetch results/self.bundle improve/self
          git push origin FETCH_HEAD:refs/heads/improve/self
