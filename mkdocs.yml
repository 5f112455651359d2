site_name: evoplug
strict: true
use_directory_urls: false
exclude_docs: site/
hooks: [docs/site/pages.py]
theme:
  name: readthedocs
  highlightjs: false  # It would be fetched from the network.
validation:
  anchors: warn
markdown_extensions:
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., plugins]
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            merge_init_into_class: true
            inherited_members: true
            filters: ["!^_"]
            show_bases: false
            show_root_heading: true
            show_source: false
