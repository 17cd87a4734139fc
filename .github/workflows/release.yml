name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-24.04
    # The tools that xtask installs are Debian's.
    container: rust:1.95.0-bookworm
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag names this version
        run: test "v$(cargo pkgid --package skosh-minion | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - run: cargo xtask dist
      - run: cargo xtask test wine linux archives
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          apt-get update && apt-get install --yes --no-install-recommends gh
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes target/dist/*
