# Only the commands of the Linux job have been run so far, and not on GitHub.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Allow the namespaces that isolate the real clients
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: TEST_CHROMIUM=$(command -v google-chrome) bash .ci/run

  portable:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install -c constraints.txt -e ".[test]"
      - run: rethread demo
      - name: Test, without the real clients and the browser
        run: pytest
        env:
          CI: ""
