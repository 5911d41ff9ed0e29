"""Failures done on purpose to real processes. docs/benchmarks.md has the results.

Each drill runs a station, an aggregator and two brokers on loopback, while drawn boards arrive and
a script labels them. Afterwards a round must put a new model on the line, and the alarms must
clear. Every acknowledged label must be there, every board must have exactly one verdict across
records, replies and MQTT results, no defective or unreadable board may have passed, and each
service must stop within 10 seconds.

`full-disk` needs root or `unshare -rm`, and `clock` needs `cc`.
"""
