PYTHON ?= python3
BIN := .venv/bin
# The demo needs the embedded model only where no Gemini key is set.
MODEL := $(if $(GEMINI_API_KEY)$(GOOGLE_API_KEY),.venv/core,.venv/local)
# Gemini's free tier allows 20 calls a day.
BUDGET := $(if $(GEMINI_API_KEY)$(GOOGLE_API_KEY),--max-calls 20)

.PHONY: demo test test-plot lint plot script

demo: $(MODEL)
	$(BIN)/python -m improve examples/cold-email.txt --criteria cold-email-quality \
		--tag demo --restart $(BUDGET)

test: .venv/dev test-plot
	$(BIN)/python -m pytest -q -n auto --dist worksteal

# Reading and layout only, which build in seconds. .ci/plot tests the rest.
test-plot:
	@if command -v cargo >/dev/null; \
	then cd plot && cargo test --quiet --locked --no-default-features; \
	else echo "Skipped the plot's tests: cargo is not installed."; fi

# Follows the latest run, or with TAG=name that one.
plot:
	@command -v cargo >/dev/null \
		|| { echo "The plot needs Rust. Install it from https://rustup.rs." >&2; exit 1; }
	cargo run --locked --release --manifest-path plot/Cargo.toml \
		-- $(if $(TAG),"$${RESULTS_DIR:-results}/$(TAG).tsv")

script:
	$(PYTHON) tools/make_script.py

lint: .venv/dev .venv/local .venv/voice
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python tools/make_script.py --check

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

# One stamp for each extra.
.venv/dev .venv/local .venv/voice: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[$(@F)]'
	@touch $@
