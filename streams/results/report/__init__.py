"""`report.html`: one page, with its charts and their library inside, that opens with no network."""
