"""Images and labels: boxes, image reading, label formats and synthetic boards."""
