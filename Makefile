# make replicate [SCALE=demo|small|paper] [CONFIG='seeds=[0,1]'] [OPTIONS=--dry-run]
PYTHON ?= python3
SCALE ?= demo
BIN := .venv/bin
# An OpenBLAS kernel forced from outside would slow the baselines and flatter us.
BEST_BLAS := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE

.PHONY: replicate estimate publish reference test test-fast lint lab bench notebooks docs

replicate: .venv/installed
	$(BIN)/snakemake tables $(OPTIONS) --config scale=$(SCALE) $(CONFIG)

estimate: .venv/installed
	$(BIN)/snakemake estimate --quiet all $(OPTIONS) --config scale=$(SCALE) $(CONFIG)

# Copy a scale's finished jobs into results/reference/.
publish: .venv/installed
	$(BIN)/snakemake publish --config scale=$(SCALE) $(CONFIG)

reference: .venv/installed
	for scale in settle recipe gap toys wide_toys rbm defaults record fading improve sampled best; do \
		$(BEST_BLAS) $(MAKE) replicate SCALE=$$scale && $(MAKE) publish SCALE=$$scale || exit; \
	done

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup tests $(OPTIONS)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadscope --nbval-lax --nbval-current-env notebooks

test-fast: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup -m 'not slow' tests $(OPTIONS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: .venv/installed
	$(BIN)/jupyter lab notebooks $(OPTIONS)

# The manual, the notebooks, the reports and the reference as one site, in build/site/.
docs: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[docs]'
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . build/site
	cp build/site/README.html build/site/index.html

bench: .venv-bench/installed
	$(BEST_BLAS) .venv-bench/bin/python -m benchmarks $(OPTIONS)

# Refresh the outputs that are committed with the notebooks.
notebooks: .venv/installed
	TQDM_DISABLE=1 OMP_NUM_THREADS=1 $(BIN)/jupyter nbconvert --execute --inplace \
		--ExecutePreprocessor.record_timing=False --ExecutePreprocessor.store_widget_state=False \
		--ExecutePreprocessor.extra_arguments=--IPKernelApp.log_level=ERROR \
		$(or $(NOTEBOOKS),notebooks/*.ipynb)

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("dbmlib needs Python 3.11 or later: try make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[workflow,dev]'
	touch $@

.venv-bench/installed: pyproject.toml constraints.txt benchmarks/requirements.txt
	test -x .venv-bench/bin/pip || $(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet --constraint constraints.txt --editable . \
		--requirement benchmarks/requirements.txt
	touch $@
