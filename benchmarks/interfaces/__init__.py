"""Each feature, timed through the interface that users call, with learning on."""
