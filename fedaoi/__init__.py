"""The command line, the demo and provisioning."""
