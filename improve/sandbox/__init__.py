"""Running the user's commands on code that a model wrote. Start with `sandbox.py`."""
