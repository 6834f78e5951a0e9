"""The web page that `--report` writes: a timeline of a recording's events, with pictures."""
