"""What only the benchmarks share. What the tests share with them is in `rig`."""
