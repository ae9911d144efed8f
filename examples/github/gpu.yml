# Copy this to .github/workflows/ in your repository. It runs on GitHub's machines, and uses a GPU over SSH.
# On a self-hosted runner that has a GPU, leave out the step "Reach the GPU host" and each --ssh option.
name: GPU checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read
  security-events: write

jobs:
  triage:
    # A fork's pull request gets no secrets, and its code should not run on your host.
    if: github.event_name == 'push' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install gpudoctor
        env:
          SOURCE: ${{ vars.GPUDOCTOR_SOURCE }} # git+URL@COMMIT of gpudoctor's repository
        run: pip install "$SOURCE"

      - name: Reach the GPU host
        env:
          HOST: ${{ vars.GPU_HOST }}
          LOGIN: ${{ vars.GPU_USER }}
          HOST_KEY: ${{ vars.GPU_HOST_KEY }} # its line in known_hosts
          KEY: ${{ secrets.GPU_SSH_KEY }}
        run: |
          umask 077
          mkdir -p ~/.ssh
          echo "$KEY" > ~/.ssh/id_ed25519
          echo "$HOST_KEY" > ~/.ssh/known_hosts
          printf 'Host gpu\nHostName %s\nUser %s\nBatchMode yes\n' "$HOST" "$LOGIN" > ~/.ssh/config

      - name: Check the host
        run: gpudoctor check --ssh gpu --for sanitize --github

      - name: Triage the tests
        run: gpudoctor triage --ssh gpu --github --sarif gpu.sarif --job-dir gpu-job -- python3 -m pytest tests

      - name: Send the findings to code scanning
        if: ${{ !cancelled() && hashFiles('gpu.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: gpu.sarif

      - name: Keep the logs
        if: ${{ failure() }}
        uses: actions/upload-artifact@v4
        with:
          name: gpu-job
          path: gpu-job
