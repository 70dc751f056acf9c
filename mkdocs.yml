# `make docs` builds the manual into site/, which opens from disk with no network.
site_name: crosslens
strict: true
use_directory_urls: false
exclude_docs: _site/
hooks: [docs/_site/hooks.py]

theme:
  name: readthedocs
  highlightjs: false  # it would be loaded from the network
extra_css: [manual.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_labels: false
            separate_signature: true
            show_signature_annotations: true
            members_order: source
            filters: ["!^_", "^__init__$"]
            show_if_no_docstring: true
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}

nav:
  - Start:
      - Overview: index.md
      - tutorial.md
      - checked.md
  - Evaluate:
      - runs.md
      - serving.md
      - own-questions.md
      - own-models.md
      - spending.md
      - suites.md
      - lmms-eval.md
  - Benchmarks:
      - fetch.md
      - crossvid.md
      - crossview.md
      - mmsi-video.md
      - egocross.md
      - clip-cc.md
      - benchmarks.md
  - Use the results:
      - diagnosis.md
      - reports.md
      - leaderboards.md
      - adaptation.md
  - Build a benchmark:
      - building.md
      - sources.md
      - captions-and-review.md
  - Reference:
      - commands.md
      - python.md
      - environment.md
      - models.md
      - frames.md
      - reading-answers.md
      - formats.md
      - performance.md
      - glossary.md
  - Project:
      - CONTRIBUTING.md
      - architecture.md
      - CHANGELOG.md
