"""The OPC UA output. Only `config` and `settings` can be imported without its optional library."""
