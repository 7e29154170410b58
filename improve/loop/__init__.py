"""The loop and its iterations. Start with `loop.py`."""
