"""The code that runs in other processes, beside candidates that nobody has read.

All but `generate` runs inside the project's own pytest, where this package is named
`improve_probe`. There it may use only pytest and the standard library of Python 3.9. Its job comes
in `job.json`, and it answers by appending to `events.jsonl`. Both lie beside the package.
"""
