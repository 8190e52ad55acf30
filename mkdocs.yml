site_name: target_gym
site_description: Fast, differentiable JAX simulations for reinforcement learning and control
use_directory_urls: false  # so that it reads from a folder; search needs `mkdocs serve`
extra_css: [wide.css]
exclude_docs: tools/
hooks: [docs/tools/hooks.py]
watch: [README.md, PHYSICS.md, CHANGELOG.md, examples]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., baselines]
          options:
            heading_level: 3
            preload_modules: [target_gym_baselines]
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            members_order: source
            filters: ["!^_"]

nav:
  - Start: index.md
  - Using it:
      - using.md
      - policies.md
      - wrappers.md
      - replays.md
      - command_line.md
      - views.md
      - devices.md
      - own_tasks.md
      - examples.md
  - Flight:
      - flight.md
      - plane3d_heading.md
      - patrol.md
      - formation.md
  - Scenarios:
      - scenario_tasks.md
      - strike.md
      - air_battle.md
      - fleet_defence.md
      - scenarios.md
      - blade.md
      - scenario_files.md
  - The empire game:
      - civ.md
      - civ_reference.md
      - civ_rules.md
  - Training and baselines:
      - training.md
      - scoring.md
      - baselines.md
      - pid.md
      - oracle.md
  - Moving over:
      - from_targetgym.md
      - from_blade.md
  - Reference:
      - api.md
      - PHYSICS.md
      - performance.md
      - scenario_performance.md
      - benchmarking.md
      - architecture.md
      - CHANGELOG.md
