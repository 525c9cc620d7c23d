name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
jobs:
  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu, image: "rust:1.95-bullseye" }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, image: "rust:1.95-bullseye" }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: macos-latest, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.os }}
    # An old C library, so that the programs run on older systems than the runner's.
    container: ${{ matrix.image }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET" && rustup default 1.95
      - run: cargo build --locked --release --target "$TARGET"
      - run: tar -czf "workboard-$TARGET.tar.gz" LICENSE -C "target/$TARGET/release" workboard ralphloop
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: workboard-*.tar.gz
  publish:
    needs: build
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*.tar.gz
        env:
          GH_TOKEN: ${{ github.token }}
