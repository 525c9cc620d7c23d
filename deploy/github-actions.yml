# Copy this to .github/workflows/ in your project. It needs the secret ANTHROPIC_API_KEY, and the variable
# WORKBOARD_GIT: the URL of the workboard repository.
name: ralphloop
on: workflow_dispatch
permissions:
  contents: write
jobs:
  work:
    runs-on: ubuntu-latest
    timeout-minutes: 330
    strategy:
      fail-fast: false
      matrix:
        host: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - name: Install the loop and the agent
        env:
          WORKBOARD_GIT: ${{ vars.WORKBOARD_GIT }}
        run: |
          git clone --depth 1 "$WORKBOARD_GIT" "$RUNNER_TEMP/workboard"
          # In your project's folder, rustup would pick the toolchain that your project pins.
          cd "$RUNNER_TEMP/workboard"
          cargo install --locked --path .
          npm install --global @anthropic-ai/claude-code@2.1.358
      # Install your project's toolchain here.
      - name: Run ralphloop start-task --shared
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: exec "$RUNNER_TEMP/workboard/deploy/entry.sh" iterations:20 retries:1 time:4h --lease 10m --agent claude
      - name: Report
        if: always()
        run: ralphloop report --markdown >>"$GITHUB_STEP_SUMMARY"
