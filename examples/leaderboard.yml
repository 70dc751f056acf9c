# A GitHub workflow that checks and publishes a leaderboard. docs/leaderboards.md explains it.
name: Leaderboard
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "$CROSSLENS"
        env:
          CROSSLENS: ${{ vars.CROSSLENS }}
      - name: Submissions leave the questions and the published results alone
        if: github.event_name == 'pull_request'
        run: >
          git diff --exit-code --stat --no-renames --diff-filter=a HEAD^ HEAD --
          questions.jsonl data/ground_truth results/embedding_models
          results/leaderboard/question_set.json results/leaderboard/paper_v1.json
      - run: crosslens leaderboard check custom --data . --rescore all
      - run: crosslens leaderboard build custom --data . --out site
      - uses: actions/upload-pages-artifact@v4
        with:
          path: site
  publish:
    if: github.event_name == 'push'
    needs: check
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
