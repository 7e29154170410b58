"""The keyless model, with its own judge and mutator."""
