"""The whole loop on one machine: a broker, an aggregator and stations, each a real process."""
