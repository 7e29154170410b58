"""What the judge, the proposers and the benchmarks all build on."""
