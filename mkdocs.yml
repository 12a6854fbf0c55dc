# `make docs` copies the pages and the files that they link to into build/manual, and builds build/site from that.
site_name: dgetlab
docs_dir: build/manual
site_dir: build/site
use_directory_urls: false
theme: {name: readthedocs, highlightjs: false, navigation_depth: 2}
validation: {anchors: warn, omitted_files: warn, unrecognized_links: warn, absolute_links: warn}
markdown_extensions:
  - toc: {permalink: true}
  - pymdownx.betterem: {smart_enable: all}  # so that x* starts no emphasis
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
            members: false
            merge_init_into_class: true
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
nav:
  - README.md
  - Start:
      - docs/concepts.md
      - docs/tutorial.md
  - Findings:
      - docs/protocols.md
      - docs/methods.md
      - docs/federated.md
      - docs/robustness.md
      - docs/asynchrony.md
      - docs/reproductions.md
  - Studies:
      - docs/configuration.md
      - docs/data.md
      - docs/models.md
      - docs/problems.md
      - docs/networks.md
      - docs/tuning.md
      - docs/claims.md
      - docs/results.md
      - docs/publishing.md
      - docs/pipeline.md
  - Reference:
      - docs/python.md
      - docs/api.md
      - docs/speed.md
      - docs/bibliography.md
      - CONTRIBUTING.md
      - CHANGELOG.md
