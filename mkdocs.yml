site_name: aebench
site_description: A benchmark suite for regularized autoencoders
site_dir: build/site
use_directory_urls: false  # so that the pages also open from the disk
strict: true
exclude_docs: hooks.py
hooks: [docs/hooks.py]
not_in_nav: source/**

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
