sources:
  - name: issues
    provider: github          # the token is GH_TOKEN, GITHUB_TOKEN, or that of `gh auth login`
    repos: [OWNER/REPO]
    sync: { interval: 60s }   # for `sync --watch`; under cron, make it the job's period

hooks:
  - name: implement
    on:
      type: github.Issue
      entered: true           # when an issue begins to match, whether it is new or was edited
      match: { state: open, labels: { contains: implement } }
      by: write               # only if whoever added the label has write access
    # The agent may edit and commit in a worktree. Before the `--`, add --allow "npm test" for each further command.
    run: hardcopy agent run claude -- --worktree issue-{{attrs.number}}
    stdin: "Implement this issue, and commit.\n\n{{attrs.title}}\n\n{{attrs.body}}"
    while: { state: open }    # stop the agent when the issue is closed
    concurrency: 2
    timeout: 2h
