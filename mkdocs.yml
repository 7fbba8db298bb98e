site_name: aebench
site_description: A benchmark suite for regularized autoencoders
site_dir: build/site
use_directory_urls: false  # so that the pages also open from the disk
strict: true
exclude_docs: hooks.py
hooks: [docs/hooks.py]
not_in_nav: source/**

nav:
  - index.md
  - tutorial.md
  - Guides:
      - guides/compare.md
      - guides/few-labels.md
      - guides/add-a-method.md
      - guides/ablations.md
      - guides/own-network.md
      - guides/series.md
      - guides/watch-a-log.md
      - guides/fill-gaps.md
      - guides/use-a-model.md
      - guides/notebook.md
      - guides/geometry.md
      - guides/clusters.md
  - Results:
      - results/index.md
      - results/leaderboard.md
      - results/series.md
      - results/imputation.md
      - results/anomalies.md
      - results/outliers.md
      - results/papers.md
      - results/performance.md
  - Methods:
      - methods/index.md
      - methods/ae.md
      - methods/dae.md
      - methods/ddae.md
      - methods/masked.md
      - methods/cae.md
      - methods/lie.md
      - methods/orbit.md
      - methods/metric.md
      - methods/sparse.md
      - methods/ksparse.md
      - methods/vae.md
      - methods/wae.md
      - methods/aae.md
      - methods/vq.md
      - methods/contrastive.md
      - methods/baselines.md
  - Reference:
      - reference/sweeps.md
      - reference/data.md
      - reference/images.md
      - reference/downloads.md
      - reference/files.md
      - reference/logs.md
      - reference/alarms.md
      - reference/reports.md
      - reference/wandb.md
      - reference/method-api.md
      - reference/engines.md
      - reference/python-api.md
      - reference/api.md
      - reference/formats.md
      - glossary.md
      - upgrading.md
  - architecture.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the site asks no other host for anything
  palette: {primary: blue grey}
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]

extra_css: [style.css]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            merge_init_into_class: true
            members_order: source
            docstring_options: {warn_unknown_params: false}

markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as GitHub makes anchors
