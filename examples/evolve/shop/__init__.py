"""A small shop. It has six bugs, left in for improve-evolve to find."""
