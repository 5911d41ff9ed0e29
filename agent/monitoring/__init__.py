"""What tells people and Prometheus how the station is doing: alarms, trends, events, metrics."""
