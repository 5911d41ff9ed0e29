"""From weights to a verified ONNX model folder."""
