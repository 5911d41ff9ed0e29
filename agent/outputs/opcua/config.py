"""Opens the OPC UA server for the `[opcua]` table, if its optional library is installed."""

from importlib.util import find_spec

from agent.outputs.opcua.settings import OpcUaSettings
from agent.outputs.output import Output, OutputConfig, OutputContext
from service.errors import ServiceError

HOW_TO_INSTALL = "Run scripts/install again with --with opcua"


def is_installed() -> bool:
    """Whether the library that the server needs is there."""
    return find_spec("asyncua") is not None


class OpcUaConfig(OpcUaSettings, OutputConfig):
    """The `[opcua]` table. docs/line-integration.md describes the nodes."""

    def open(self, context: OutputContext) -> Output:
        if not is_installed():
            raise ServiceError(f"[opcua] needs asyncua. {HOW_TO_INSTALL}")
        from agent.outputs.opcua.server import OpcUaOutput

        return OpcUaOutput(self, context)
