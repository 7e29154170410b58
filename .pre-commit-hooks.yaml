- id: improve-prose-score
  name: improve-prose score
  description: Has a model score the changed prose files, and with --min-score fails on a low one.
  entry: improve-prose score
  language: python
  types_or: [markdown, rst, asciidoc]
  require_serial: true # one process, so that one rubric and one budget serve all the files
  verbose: true # the notes are worth reading when it passes too
