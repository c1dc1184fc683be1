# Tests Spirula on each platform, and builds the archives, the wheels and the npm package.
# A tag `vVERSION` attaches them to a draft release. Publishing to the registries is manual; see docs/platforms.md.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.100"

defaults:
  run:
    shell: bash

jobs:
  native:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          # Zig links the Linux extension against glibc 2.17, so that the wheel installs on older systems.
          - target: x86_64-unknown-linux-gnu
            runner: ubuntu-24.04
            maturin_arguments: --zig --compatibility manylinux2014
          - target: aarch64-unknown-linux-gnu
            runner: ubuntu-24.04-arm
            maturin_arguments: --zig --compatibility manylinux2014
          - target: x86_64-pc-windows-msvc
            runner: windows-2025
            rustflags: -Ctarget-feature=+crt-static
          - target: aarch64-apple-darwin
            runner: macos-15
          - target: x86_64-apple-darwin
            runner: macos-15-intel
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - run: git config --global core.symlinks true
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo test --locked --workspace --exclude xtask

      - name: Build the wheel and the command
        env:
          MATURIN_PEP517_ARGS: ${{ matrix.maturin_arguments }}
          RUSTFLAGS: ${{ matrix.rustflags }}
        run: |
          python -m pip install maturin numpy pytest
          if [[ $RUNNER_OS == Linux ]]; then python -m pip install ziglang; fi
          python -m pip wheel --no-build-isolation --no-deps --wheel-dir dist ./bindings/python

      - name: Check that the command has no dependency on the runner's glibc
        if: runner.os == 'Linux'
        run: file target/release/spirula | grep 'statically linked'

      - name: Test the wheel
        run: |
          python -m pip install --no-index --find-links dist spirula
          python -m pytest bindings/python/tests
          mkdir outputs
          spirula opt -O examples/bloom.spvasm -o "outputs/$TARGET.spv"

      - name: Archive the command
        run: |
          name=spirula-$TARGET
          mkdir "$name"
          cp -R README.md CHANGELOG.md LICENSE-APACHE LICENSE-MIT docs "$name"
          if [[ $RUNNER_OS == Windows ]]; then
            cp target/release/spirula.exe "$name"
            7z a "dist/$name.zip" "$name"
          else
            cp target/release/spirula "$name"
            tar -czf "dist/$name.tar.gz" "$name"
          fi

      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: |
            dist
            outputs

  portable:
    name: npm package and source distribution
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target wasm32-unknown-unknown
      - run: pipx run build --sdist --outdir dist bindings/python
      - run: npm pack --pack-destination dist ./bindings/node

      - name: Test the npm package
        run: |
          mkdir outputs client
          npm install --prefix client ./dist/*.tgz
          cd client
          node --input-type=module --eval '
            import { readFileSync, writeFileSync } from "node:fs";
            import { optimize } from "spirula";
            writeFileSync("../outputs/wasm.spv", optimize(readFileSync("../examples/bloom.spvasm")));'

      - uses: actions/upload-artifact@v6
        with:
          name: portable
          path: |
            dist
            outputs

  release:
    needs: [native, portable]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - name: Check that every platform gave the same bytes
        run: for output in outputs/*.spv; do cmp outputs/wasm.spv "$output"; done
      - name: Create a draft release
        if: github.ref_type == 'tag'
        working-directory: dist
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        run: |
          [[ -f spirula-${GITHUB_REF_NAME#v}.tgz ]] || { echo "$GITHUB_REF_NAME is not the packages' version"; exit 1; }
          sha256sum -- * >../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --title "Spirula $GITHUB_REF_NAME" ./* ../SHA256SUMS
