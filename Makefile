export PATH := $(CURDIR)/.tools/uv/bin:$(CURDIR)/.tools/node/bin:$(CURDIR)/.tools/go/bin:$(CURDIR)/.tools/rust/bin:$(PATH)
BIN := .venv/bin

.PHONY: demo test test-slow test-browser test-cluster test-containerfile test-all test-model lint format environment

demo: environment  ## Fix a failing test in the example project. MODEL=PROVIDER:NAME uses a real model.
	@$(BIN)/python examples/demo/demo.py $(if $(MODEL),--model '$(MODEL)')

test: lint  ## Lint, types, import rules, `terret check` on Terret's own hub, and the tests.
	@scripts/install-tools network node
	@$(BIN)/python -m tests.support.runtimes
	@$(BIN)/python -m tests.support.browser
	$(BIN)/pytest -n auto

test-slow: environment  ## Longer journeys, rarer cases, the studio's pages, and those that install packages.
	@scripts/install-tools network node go rust chromium
	@$(BIN)/python -m tests.support.runtimes --all
	@$(BIN)/python -m tests.support.browser
	$(BIN)/pytest -n auto -m slow

test-browser: environment  ## The guarded browser, in real Chromium.
	@scripts/install-tools network node chromium
	@$(BIN)/python -m tests.support.runtimes
	@$(BIN)/python -m tests.support.browser
	$(BIN)/pytest -n auto -m browser

test-cluster: environment  ## Kubernetes, on a real cluster of one node that it starts and removes. Needs root.
	@scripts/install-tools network node chromium
	@$(BIN)/python -m tests.support.runtimes
	scripts/test-cluster run .tools/cluster $(BIN)/pytest -m cluster

test-containerfile: environment  ## Builds both Containerfiles. Needs buildah; see docs/development.md.
	$(BIN)/pytest -m containerfile

test-all: test test-browser test-slow  ## All that needs no cluster, with all seven vendors' agents.

test-model: environment  ## One turn with a real model on loopback; see docs/development.md.
	$(BIN)/pytest -m real_model

lint: environment
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	TERRET_HOME=$(CURDIR)/.tools/home $(BIN)/terret check --strict

format: environment
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

environment:
	@scripts/install-tools uv bubblewrap
	@echo "==> Installing the locked Python packages into .venv" >&2 && uv sync --locked --quiet
