# This workflow has been checked with actionlint, but it has never run. Only Linux is tested so far, by .ci/run.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  readme:
    name: The README's commands on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-latest, bin: .venv/bin}
          - {os: macos-latest, bin: .venv/bin}
          - {os: windows-latest, bin: .venv/Scripts}
    defaults:
      run:
        shell: bash
    env:
      BIN: ${{ matrix.bin }}
      PYTHONUTF8: "1"
    steps:
      - name: Keep the files' own line endings
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install, and run the demo
        run: python -m venv .venv && "$BIN/pip" install -q . && "$BIN/shadowlayer" demo
      - name: Parse a file, and estimate its shadows
        run: |
          "$BIN/shadowlayer" parse sample_data/simulated-breast/scan.nrrd -o out/layers
          "$BIN/shadowlayer" shadows sample_data/simulated-breast/scan.nrrd -o out/shadows
      - name: Run the tests
        run: |
          "$BIN/pip" install -q -e ".[dev]" && "$BIN/pytest"

  checks:
    name: Lint, types, docs, and the tests that need system libraries
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
