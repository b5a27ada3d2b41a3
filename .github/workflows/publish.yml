name: Test and publish

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - run: .ci/run
      - uses: actions/upload-pages-artifact@v5
        with:
          path: book/_build/html

  versions:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        versions: ["lowest 3.11", "highest 3.14"]
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - run: .ci/versions ${{ matrix.versions }}

  publish:
    if: github.event_name == 'push'
    needs: [test, versions]
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
