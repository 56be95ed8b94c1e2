# The hooks use the tools of the active environment, so they judge as .ci/run does and download nothing.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        types: [python]
        pass_filenames: false
      - id: lint-imports
        name: imports point one way
        entry: lint-imports
        language: system
        types: [python]
        pass_filenames: false
