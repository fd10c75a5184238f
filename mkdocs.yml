# Zensical builds the manual from this file.
site_name: disent
theme:
  font: false  # no request to another server
  features: [navigation.sections, navigation.footer, content.code.copy]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}}  # GitHub's anchors

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            docstring_style: null
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - Start:
      - tutorial.md
      - concepts.md
  - Train:
      - recipes.md
      - training.md
      - aligning.md
      - images.md
      - pose.md
      - protocols.md
      - platforms.md
  - Data:
      - own-data.md
      - pins.md
      - conditions.md
      - data.md
      - scenes.md
  - Look and compare:
      - exploring.md
      - board.md
      - comparing.md
      - export.md
  - Score:
      - scoring.md
      - trust.md
      - audit.md
  - Write code:
      - python.md
      - extending.md
  - Reference:
      - settings.md
      - metrics.md
      - stress.md
      - run-folder.md
      - api.md
      - architecture.md
  - Evidence:
      - study.md
      - measurements.md
