"""What the agent and the aggregator both need to run as services."""
