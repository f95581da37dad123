sources:
  - name: issues
    SOURCE

SETUP
hooks:
  - name: implement
    on:
      type: PROVIDER.Issue
      entered: true                       # when an issue begins to match, whether it is new or was edited
      match: { state: open, labels: { contains: implement } }
      by: write                           # only if whoever added the label has write access
    while: { ticket.state: open }         # stop the agent when the issue is closed
    workspace: true                       # a checkout, a branch and a sandbox for each issue
    ENV
    status_comment: true                  # progress and cost, on the issue
    concurrency: 2
    max_cost: 5                           # dollars for one attempt, with its repairs
    timeout: 2h
    stdin: "Implement this issue.\n\n{{ticket.title}}\n\n{{ticket.body}}"
    steps:
      - run: hardcopy agent run AGENT --resume
      VERIFY
      - pull_request: {}
