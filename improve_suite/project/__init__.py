"""The user's flags and config, put together into a judge and a mutator."""
