"""Signals to the line and the plant: Modbus TCP and MQTT."""
