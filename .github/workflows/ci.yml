name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    # Debian 12 as root, where `make` installs the packages that it lacks. The browsers need the
    # shared memory, and the tests' network namespaces the privileges.
    container:
      image: rust:1.95-bookworm
      options: --init --privileged --shm-size 2g
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run
      - name: Build the archive and the wheel
        run: make dist
      - uses: actions/upload-artifact@v4
        with:
          name: rmpi-wasm
          path: target/dist/*
          compression-level: 0
          if-no-files-found: error

  other-systems:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, ubuntu-24.04-arm]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo +1.95 check --locked
