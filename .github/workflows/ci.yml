name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95.0 --profile minimal && rustup default 1.95.0
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/tsr-ci
            ~/.cargo/registry
          key: ci-${{ hashFiles('**/Cargo.lock', '**/requirements*.txt') }}
      - run: .ci/run
