"""Running a detector on a board: runtimes, tiling and merging its calls."""
