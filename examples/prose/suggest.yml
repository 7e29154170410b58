# Suggests judged edits to the prose that a pull request changes. Copy it to .github/workflows/,
# and give the repository:
#   a secret    GEMINI_API_KEY
#   a variable  AUTO_IMPROVE, which pip can install: git+https://HOST/OWNER/auto-improve@COMMIT
name: Prose

# Never pull_request_target, which would run on a stranger's files with your key.
on:
  pull_request:
    paths: ["**.md", "**.mdx", "**.rst", "**.adoc", "**.txt"]

concurrency:
  group: prose-${{ github.event.pull_request.number }}
  cancel-in-progress: true

permissions:
  contents: read
  pull-requests: write

jobs:
  suggest:
    # A pull request from a fork, or from Dependabot, is given no key.
    if: >-
      github.event.pull_request.head.repo.full_name == github.repository
      && github.actor != 'dependabot[bot]'
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.head.sha }} # whose lines the suggestions are for
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install
        env:
          AUTO_IMPROVE: ${{ vars.AUTO_IMPROVE }}
        run: pip install "${AUTO_IMPROVE:?Set this variable to the git URL of auto-improve}"
      - name: Mend the changed lines
        env:
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
          BASE: ${{ github.event.pull_request.base.sha }}
        # The results are outside the checkout, so that no pull request can bring its own.
        run: >-
          RESULTS_DIR="$RUNNER_TEMP/results"
          improve-prose fix --since "$BASE" --tag pr --max-calls 200 --max-minutes 10
          --format rdjson > "$RUNNER_TEMP/prose.json"
      # After the step that has the key. Go checks the source against its checksum database.
      - name: Install reviewdog
        if: ${{ !cancelled() }}
        run: GOBIN="$RUNNER_TEMP" go install github.com/reviewdog/reviewdog/cmd/reviewdog@v0.20.3
      - name: Post the suggestions
        if: ${{ !cancelled() }} # those for the other files, where one has failed
        env:
          REVIEWDOG_GITHUB_API_TOKEN: ${{ github.token }}
        run: |
          if [ -s "$RUNNER_TEMP/prose.json" ]; then
            "$RUNNER_TEMP/reviewdog" -f=rdjson -reporter=github-pr-review -filter-mode=diff_context \
              < "$RUNNER_TEMP/prose.json"
          fi
