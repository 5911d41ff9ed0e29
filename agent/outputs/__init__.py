"""Where verdicts go: the PLC handshake, and the outputs behind one interface."""
