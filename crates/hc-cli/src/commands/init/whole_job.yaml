sources:
  - name: issues
    SOURCE

budget: { usd: 50, per: 24h }             # runs wait while this is spent

SETUP
hooks:
  # Label an issue `implement`, and a pull request opens.
  - name: implement
    on:
      type: PROVIDER.Issue
      match: { state: open, labels: { contains: implement } }
      by: write                           # only if whoever added the label has write access
    wait_for: { ticket.blocked: false }   # begin once its blockers are closed
    while:                                # stop when the issue is closed, or loses the label
      ticket.state: open
      ticket.labels: { contains: implement }
    workspace: true                       # a checkout, a branch and a sandbox for each issue
    ENV
    status_comment: true                  # progress and cost, on the issue
    max_cost: 5                           # dollars for one attempt, with its repairs
    max_open_pull_requests: 5             # further issues wait until one is merged or closed
    timeout: 2h
    idle_timeout: 30m                     # stop a command that prints nothing for so long
    stdin: { file: prompts/implement.md }
    steps:
      - run: hardcopy agent run AGENT --resume
      VERIFY
      - pull_request: {}

  # Failed checks go back to the same agent, once for each commit.
  - name: fix-checks
    extends: implement
    on: { type: PROVIDER.PullRequest, match: { state: open, ours: true, checks: failure }, each: head_sha }
    stdin: { file: prompts/fix-checks.md }
    if_running: queue
    limit: { runs: 3, per: 24h }

  # So do reviews, comments that begin with /agent, and answers to its questions.
  - name: respond
    extends: implement
    on: { feedback: true, by: write }
    stdin: { file: prompts/respond.md }
