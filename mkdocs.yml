# `make docs` builds the manual into site/, and fails on a broken link or anchor.
site_name: knowledge-pipeline
strict: true
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/
theme:
  name: readthedocs
  highlightjs: false # it would be loaded from another host
extra_css: [tables.css]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Home: index.md
  - tutorial.md
  - How-to guides:
      - how-to/shared-drive.md
      - how-to/rulebook.md
      - how-to/agent.md
      - how-to/dagster-project.md
      - how-to/extract-fields.md
      - how-to/production.md
      - how-to/change-settings.md
      - how-to/evaluate.md
      - how-to/plug-in.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - reference/http-api.md
      - reference/mcp.md
      - reference/dagster.md
      - reference/results.md
      - reference/settings.md
      - reference/documents.md
      - reference/sources.md
      - reference/formats.md
      - reference/pdf.md
      - reference/contents.md
      - reference/chunking.md
      - reference/models.md
      - reference/search.md
      - reference/editions.md
      - reference/tables.md
      - reference/export.md
      - reference/readers.md
      - reference/personal-data.md
      - reference/quality.md
      - reference/storage.md
  - Explanations:
      - explanation/ranking.md
      - explanation/caching.md
      - explanation/recovery.md
      - benchmarks.md
      - architecture.md
