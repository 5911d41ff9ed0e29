"""The frozen, pretrained ResNet-18 that references and detectors build on."""
