"""A plant's system that listens on its broker."""

import json
import uuid
from contextlib import contextmanager

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from rig.mosquitto import free_port, wait_for


@contextmanager
def subscriber(broker):
    """Yields a function that lists the messages so far under one last topic level."""
    heard, subscribed = [], []
    client = Client(CallbackAPIVersion.VERSION2, f"mes-{uuid.uuid4().hex}")
    client.on_message = lambda _client, _data, message: heard.append(message)
    client.on_subscribe = lambda *_: subscribed.append(True)
    client.connect("127.0.0.1", broker.port)
    client.subscribe("plant/line-1/#", qos=1)
    client.loop_start()
    wait_for(lambda: subscribed)
    yield lambda kind: [json.loads(m.payload) for m in heard if m.topic.endswith(f"/{kind}")]
    client.disconnect()
    client.loop_stop()


def stopped_broker():
    """For `[mqtt]`, so that messages stay in the outbox."""
    return {"port": free_port(), "prefix": "plant"}


def in_outbox(running, kind):
    messages = (message for _, message in running.station.store.outbox.after(0, 1000))
    return [json.loads(one.payload) for one in messages if one.topic.endswith(f"/{kind}")]
