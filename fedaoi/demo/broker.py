"""The demo's MQTT broker, on loopback: `python -m fedaoi.demo.broker PORT`."""

import asyncio
import sys

from amqtt.broker import Broker


async def serve(port: int) -> None:
    """Run the broker until the process is ended."""
    config = {
        "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }
    await Broker(config).start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
