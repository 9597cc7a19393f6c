site_name: roadcast
site_description: Forecast speed and flow across a network of road sensors
site_dir: build/site
use_directory_urls: false # so that the site opens from a folder too

theme:
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]

markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            members_order: source
            docstring_section_style: list
            filters: ["!^_"]

nav:
  - index.md
  - Learn:
      - tutorial.md
      - custom-model.md
      - glossary.md
  - Use:
      - data.md
      - health.md
      - forecasting.md
      - known.md
      - totals.md
      - new-data.md
      - evaluation.md
      - report.md
      - service.md
      - api.md
  - Models:
      - pretrained.md
      - anchornet.md
      - results.md
  - The papers:
      - papers/anchored-residual.md
      - papers/st-fgdir.md
      - papers/memd.md
  - Develop:
      - architecture.md
      - contributing.md
