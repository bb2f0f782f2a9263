name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

env:
  # A new Windows has no Visual C++ runtime.
  CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-24.04, program: agentloop, archive: agentloop-linux-x64.tar.gz}
          - {os: windows-latest, program: agentloop.exe, archive: agentloop-windows-x64.zip}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - name: Allow the sandbox's user namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo fmt --all --check
      - run: cargo clippy --workspace --all-targets --locked -- -D warnings
      - run: cargo test --workspace --locked
      - name: Test with real toolchains
        run: cargo test --workspace --locked -- --ignored honest_work cheats::node
      - name: Run a job in Docker
        if: runner.os == 'Linux'
        run: |
          cp -r goals "$RUNNER_TEMP"
          jq '.image = "docker.io/library/python:3.12-alpine"' goals/slugify.json > "$RUNNER_TEMP/goals/slugify.json"
          target/debug/agentloop run "$RUNNER_TEMP/goals/slugify.json" --replay goals/slugify.replay.jsonl --engine docker
      - if: runner.os == 'Windows'
        run: cargo build --profile dist --locked
      - name: Build against the C library of Ubuntu 22.04, so that it runs there too
        if: runner.os == 'Linux'
        run: >-
          docker run --rm --user "$(id -u)" --env HOME --volume "$HOME:$HOME" --workdir "$PWD"
          buildpack-deps:jammy "$HOME/.cargo/bin/cargo" build --profile dist --locked
      - run: deploy/package.sh "target/dist/${{ matrix.program }}" "${{ matrix.archive }}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.archive }}
          path: ${{ matrix.archive }}

  confinement:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: |
          python -m pip install pytest
          echo "TEST_TOOLS_PYTHON=$(python -c 'import sys; print(sys.executable)')" >> "$GITHUB_ENV"
      - run: cargo test --workspace --locked -- consent limits services
      - name: Landlock by default, and namespaces with the AppArmor profile
        if: runner.os == 'Linux'
        run: |
          cargo test --workspace --locked -- --ignored under_landlock
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=1
          sudo cp target/debug/agentloop /usr/local/bin/
          replay() { agentloop run goals/slugify.json --replay goals/slugify.replay.jsonl | jq -r .confinement; }
          test "$(replay)" = landlock
          sudo apparmor_parser --replace deploy/apparmor/agentloop
          test "$(replay)" = namespaces
      - name: Set up sandbox-runtime
        if: runner.os != 'Linux'
        run: |
          npm install --global @anthropic-ai/sandbox-runtime@0.0.84
          if [ "$RUNNER_OS" = Windows ]; then srt windows-install; fi
      - name: Real toolchains and attempts to get out, in sandbox-runtime
        if: runner.os != 'Linux'
        run: cargo test --workspace --locked -- --ignored --test-threads 1 srt

  # No release is made for macOS, so none waits for this.
  macos:
    runs-on: macos-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup toolchain install 1.95 --profile minimal --component clippy && rustup default 1.95
      - run: cargo clippy --workspace --all-targets --locked -- -D warnings
      - run: cargo test --workspace --locked

  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum agentloop-* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes agentloop-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
