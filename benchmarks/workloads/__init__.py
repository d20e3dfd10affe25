"""Each module has `WORKLOADS`: by name, a function from a scale to a `Workload`."""
