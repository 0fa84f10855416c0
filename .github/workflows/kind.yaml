# What a newcomer with Docker runs: `make demo` and `make test` on kind, as an ordinary user.
name: kind

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  kind:
    name: ${{ matrix.target }}, Kubernetes ${{ matrix.kubernetes }}, containerd store ${{ matrix.containerd-store }}
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    strategy:
      fail-fast: false
      matrix:
        include:
          - {target: demo, kubernetes: "1.34", containerd-store: true}
          - {target: demo, kubernetes: "1.34", containerd-store: false}
          - {target: test, kubernetes: "1.34", containerd-store: true}
          - {target: test, kubernetes: "1.29", containerd-store: true}
    steps:
      - uses: actions/checkout@v5
        with:
          # The upgrade test builds released commits.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      # It fetches whichever of kind, kubectl, helm, flux and actionlint the runner lacks.
      - uses: mamba-org/setup-micromamba@v2

      - name: Choose Docker's image store
        env:
          CONTAINERD_STORE: ${{ matrix.containerd-store }}
        run: |
          settings=$(cat /etc/docker/daemon.json || echo '{}')
          jq ".features.\"containerd-snapshotter\" = $CONTAINERD_STORE" <<<"$settings" \
            | sudo tee /etc/docker/daemon.json
          sudo systemctl restart docker
          docker info

      - name: Run the demo
        if: matrix.target == 'demo'
        run: |
          make demo
          # shellcheck source=/dev/null
          . /tmp/periodicjob-demo/env
          kind get clusters | grep periodicjob-demo
          kubectl wait --for=jsonpath='{.status.lastRun.result}'=Succeeded --timeout=3m \
            pj/hello pj/poll pj/heartbeat pj/ping
          kubectl periodicjob trigger hello --wait
          make stop
          test -z "$(kind get clusters)"

      - name: Run the tests
        if: matrix.target == 'test'
        env:
          KUBERNETES: ${{ matrix.kubernetes }}
        run: |
          # Several clusters run at once.
          sudo sysctl fs.inotify.max_user_instances=8192 fs.inotify.max_user_watches=1048576
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends busybox-static prometheus
          make test WORKERS=4 ARGS="-m '' --kubernetes=$KUBERNETES --durations=15"
