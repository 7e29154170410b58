"""Benchmarks in disposable projects: capabilities, the curriculum and the experiment."""
