"""The trials that these tests run briefly, and benchmarks/faults.py at length."""
