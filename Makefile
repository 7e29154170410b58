PYTHON ?= python3
BIN := .venv/bin
# The demo needs the embedded model only where no Gemini key is set.
MODEL := $(if $(GEMINI_API_KEY)$(GOOGLE_API_KEY),.venv/core,.venv/local)

.PHONY: demo test lint

demo: $(MODEL)
	$(BIN)/python improve.py --artifact examples/cold-email.txt --criteria criteria/cold-email-quality.md \
		--tag demo --max-iterations 6 --restart

test: .venv/dev
	$(BIN)/python -m pytest -q -n auto

lint: .venv/dev .venv/local
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

# One stamp for each extra.
.venv/dev .venv/local .venv/voice: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[$(@F)]'
	@touch $@
