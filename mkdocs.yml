site_name: empbayes
site_dir: build/site
strict: true
theme: readthedocs
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
hooks:
  - docs/public_names.py
exclude_docs: "*.py*"
markdown_extensions:
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Guide:
      - Tutorial: guide/tutorial.md
      - guide/value-added.md
      - guide/rates.md
      - guide/meta-analysis.md
      - guide/ab-tests.md
      - guide/genes.md
      - guide/service.md
      - guide/choosing.md
  - Reference:
      - reference/api.md
      - reference/python.md
      - reference/inputs.md
      - reference/counts.md
      - reference/covariates.md
      - reference/estimated-errors.md
      - reference/thresholds.md
      - reference/empirical-null.md
      - reference/joint.md
      - reference/methods.md
      - reference/moments.md
      - reference/effects.md
      - reference/intervals.md
      - Decisions: reference/decisions.md
      - Validation: reference/validation.md
      - reference/transfer.md
      - reference/large-data.md
      - reference/command-line.md
      - reference/cpp.md
      - reference/model-format.md
      - reference/coming-from.md
      - reference/platforms.md
      - reference/limits.md
  - Internals:
      - internals/architecture.md
      - internals/default.md
      - internals/joint-method.md
      - internals/effects-method.md
      - internals/solver.md
      - internals/engine.md
  - Studies:
      - studies/benchmarks.md
      - studies/study.md
      - studies/chen.md
      - studies/transfer-study.md
      - studies/effects-study.md
      - studies/covariates-study.md
      - studies/counts-study.md
      - studies/errors-study.md
      - studies/checks-study.md
