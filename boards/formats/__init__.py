"""Label formats: one module reads each, and `writing` writes YOLO, COCO and VOC."""
