"""The part that runs inside the project's own pytest, where it is named `improve_probe`.

It may use only pytest and the standard library of Python 3.9. Its job comes in `job.json`, and it answers by
appending to `events.jsonl`; both lie beside the package.
"""
