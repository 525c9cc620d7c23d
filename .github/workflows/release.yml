# A tag makes a GitHub release. The packages also go to PyPI and npm, once the repository has the
# secrets PYPI_TOKEN and NPM_TOKEN.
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
          - { os: macos-15-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.os }}
    # An old C library, so that the programs run on older systems than the runner's.
    container: ${{ matrix.image }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - if: matrix.image
        run: apt-get update -qq && apt-get install -y -qq python3-venv
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: .ci/packages dist
      - run: tar -czf "dist/workboard-$TARGET.tar.gz" LICENSE -C target/release workboard ralphloop
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist/*
  publish:
    needs: build
    runs-on: ubuntu-latest
    env:
      HAS_PYPI_TOKEN: ${{ secrets.PYPI_TOKEN != '' }}
      HAS_NPM_TOKEN: ${{ secrets.NPM_TOKEN != '' }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
      - if: env.HAS_PYPI_TOKEN == 'true'
        run: pipx run twine upload --skip-existing ./*.whl
        env:
          TWINE_USERNAME: __token__
          TWINE_PASSWORD: ${{ secrets.PYPI_TOKEN }}
      # The package that picks goes last, so that it never names one that is not there yet.
      - if: env.HAS_NPM_TOKEN == 'true'
        run: |
          npm config set "$(npm config get registry | sed 's/^https://'):_authToken" "$NPM_TOKEN"
          for package in ./workboard-{linux,darwin}-*.tgz ./workboard-[0-9]*.tgz; do
            npm publish "$package"
          done
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
