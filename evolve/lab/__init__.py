"""Benchmarks of the loop, in disposable projects: capabilities, the curriculum and the experiment."""
