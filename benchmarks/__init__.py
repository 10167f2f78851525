"""xaikit beside its peers. Each `bench_*.py` has a `run(quick)` that yields lines of a table."""
