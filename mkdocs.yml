# `mkdocs build` writes the manual and the reference to build/site. The pages load nothing from any other host.
site_name: vadkit
site_dir: build/site
use_directory_urls: false  # so that the pages open from disk
strict: true
validation:
  anchors: warn
theme:
  name: readthedocs
  highlightjs: false  # it would come from another host
nav:
  - Start:
      - Overview: index.md
      - start.md
      - CHANGELOG.md
  - Guides:
      - detection.md
      - words.md
      - review.md
      - watch.md
      - extraction.md
      - clusters.md
      - training.md
      - datasets.md
      - tables.md
      - paper.md
      - plugins.md
  - Reference:
      - scene.md
      - footage.md
      - detectors.md
      - evaluation.md
      - benchmarks.md
      - formats.md
      - python.md
      - API: reference.md
      - development.md
      - licence.md
hooks:
  - scripts/generate_pages.py
plugins:
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false  # read the source, and import nothing
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
            heading_level: 3
            members: false
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false
            merge_init_into_class: true
