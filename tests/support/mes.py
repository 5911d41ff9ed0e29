"""A plant's system that listens on its broker."""

import json
import uuid
from contextlib import contextmanager

from rig.mosquitto import free_port, listening


@contextmanager
def subscriber(broker):
    """Yields a function that lists the messages so far under one last topic level."""
    with listening(broker.port, "plant/line-1/#", f"mes-{uuid.uuid4().hex}") as heard:
        yield lambda kind: [json.loads(m.payload) for m in heard if m.topic.endswith(f"/{kind}")]


def stopped_broker():
    """For `[mqtt]`, so that messages stay in the outbox."""
    return {"port": free_port(), "prefix": "plant"}


def in_outbox(running, kind):
    messages = (message for _, message in running.station.store.outbox.after(0, 1000))
    return [json.loads(one.payload) for one in messages if one.topic.endswith(f"/{kind}")]
