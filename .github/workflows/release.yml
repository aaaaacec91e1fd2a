name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-latest
    # The binaries need a C library at least as new as this image's.
    container: rust:1.95-bookworm
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install the tools
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          apt-get update
          apt-get install -y --no-install-recommends gcc-aarch64-linux-gnu libc6-dev-arm64-cross gh
          rustup target add aarch64-unknown-linux-gnu
      - name: Build
        run: deploy/release dist
        env:
          RELEASE_TAG: ${{ github.ref_name }}
      - name: Publish
        run: |
          awk '/^## / { section++; next } section == 1' CHANGELOG.md > /tmp/notes.md
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file /tmp/notes.md dist/*
        env:
          GH_TOKEN: ${{ github.token }}
