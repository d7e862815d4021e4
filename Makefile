export PATH := $(CURDIR)/.tools/uv/bin:$(CURDIR)/.tools/node/bin:$(CURDIR)/.tools/go/bin:$(CURDIR)/.tools/rust/bin:$(PATH)
BIN := .venv/bin

.PHONY: demo test test-slow test-all test-model lint format environment

demo: environment  ## Fix a failing test in the example project. MODEL=PROVIDER:NAME uses a real model.
	@$(BIN)/python examples/demo/demo.py $(if $(MODEL),--model '$(MODEL)')

test: lint  ## Lint, types, import rules and the tests.
	@scripts/install-tools network node
	@$(BIN)/python -m tests.support.runtimes
	@$(BIN)/python -m tests.support.browser
	$(BIN)/pytest -n auto

test-slow: environment  ## Longer journeys, rarer cases, the browser's tests, and those that install packages.
	@scripts/install-tools network node go rust chromium
	@$(BIN)/python -m tests.support.runtimes --all
	@$(BIN)/python -m tests.support.browser
	$(BIN)/pytest -n auto -m slow

test-all: test test-slow  ## Both of those, with all seven vendors' agents.

test-model: environment  ## One turn with a real model on loopback; see docs/development.md.
	$(BIN)/pytest -m real_model

lint: environment
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: environment
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

environment:
	@scripts/install-tools uv bubblewrap
	@echo "==> Installing the locked Python packages into .venv" >&2 && uv sync --locked --quiet
