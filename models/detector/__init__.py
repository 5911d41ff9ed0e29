"""YOLOv8 on a board: tiles, passes and the merging of its calls."""
