"""A federation as `fedaoi provision` made it, with a real Mosquitto on its generated config."""

import signal
import threading
import uuid
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

from agent.config import AgentConfig
from aggregator.config import AggregatorConfig
from aggregator.service import Aggregator
from federation.wire.keys import read_private_key, read_public_key
from federation.wire.topics import Topics
from rig.deployment import in_thread
from rig.mosquitto import Mosquitto, free_port, wait_for
from rig.sites import ScriptedSite
from service.broker import broker_client
from service.config import load_config


class Broker(Mosquitto):
    def __init__(self, config, port):
        self._config, self.port = config, port

    def reload(self):
        self._process.send_signal(signal.SIGHUP)


class Probe:
    """A plain MQTT client with one machine's credentials."""

    def __init__(self, config, client_id):
        self.messages = []
        self.connections = 0
        self.turned_away = False
        self._answered = threading.Event()
        self._client = client = broker_client(config, client_id)
        client.on_connect = self._on_connect
        client.on_connect_fail = client.on_disconnect = self._on_refusal
        client.on_subscribe = lambda *_: self._answered.set()
        client.on_message = lambda _c, _d, m: self.messages.append((m.topic, m.payload))
        client.loop_start()
        wait_for(lambda: self.connections or self.turned_away)

    def _on_connect(self, _client, _data, _flags, code, _properties):
        self.connections += not code.is_failure

    def _on_refusal(self, *_):
        self.turned_away = True

    def subscribe(self, *topics):
        self._answered.clear()
        self._client.subscribe([(topic, 1) for topic in topics])
        assert self._answered.wait(30)
        return self

    def publish(self, topic, payload=b"probe"):
        """The broker has dealt with it on return. It acknowledges what it drops, too."""
        sent = self._client.publish(topic, payload, qos=1)
        sent.wait_for_publish(30)
        assert sent.is_published()

    def heard_until(self, sender, topic):
        """The topics so far. A last message, which must arrive, shows that none is on its way."""
        mark = uuid.uuid4().bytes
        sender.publish(topic, mark)
        wait_for(lambda: (topic, mark) in self.messages)
        heard, self.messages = self.messages, []
        return [name for name, payload in heard if payload != mark]

    def close(self):
        self._client.disconnect()


class Provisioned:
    def __init__(self, command, folder, stack):
        self._command, self.folder, self._stack = command, folder, stack
        self.port = free_port()

    def provision(self, action, *arguments, **expected):
        return self._command.run("provision", action, self.folder, *arguments, **expected)

    def init(self, *arguments):
        return self.provision("init", *arguments, "--local", "--port", self.port)

    def at_site(self, *arguments, **expected):
        return self._command.run("provision", *arguments, **expected)

    def home_of(self, site):
        """The site's own machine, for one that keeps its keys."""
        return self.folder.with_name(f"at {site}")

    def join(self, site, *options):
        home = self.home_of(site)
        self.at_site("request", site, "--out", home, *options)
        self.provision("sign", home / f"{site}.request")
        self.at_site("accept", self.folder / "sites" / site, "--into", home)
        return home

    def agent_config(self, site):
        home = self.home_of(site) if self.home_of(site).exists() else self.folder / "sites" / site
        return load_config(home / "agent.toml", AgentConfig)

    def aggregator_config(self):
        return load_config(self.folder / "aggregator" / "aggregator.toml", AggregatorConfig)

    def broker_config(self, name):
        if name == "aggregator":
            return self.aggregator_config().broker
        return self.agent_config(name).learning.broker

    def start_broker(self, config=None):
        config = config or self.folder / "broker" / "mosquitto.conf"
        self.broker = self._stack.enter_context(Broker(config, self.port))

    def probe(self, name, client_id=None, **changes):
        probe = Probe(self.broker_config(name).model_copy(update=changes), client_id or name)
        self._stack.callback(probe.close)
        if not probe.connections:
            probe.close()
        return probe

    def start_aggregator(self, stack=None, **sections):
        config = self.aggregator_config()
        for name, changes in sections.items():
            config = config.model_copy(
                update={name: getattr(config, name).model_copy(update=changes)}
            )
        aggregator = Aggregator(config)
        (stack or self._stack).enter_context(in_thread(aggregator.run))
        return aggregator

    def start_scripted_site(self, name):
        learning = self.agent_config(name).learning
        place = SimpleNamespace(folder=self.folder, port=self.port, enrol=lambda _: dict(learning))
        site = ScriptedSite(place, name)
        site.heartbeat_seconds = 0.3
        site.endpoint = site.client.connect(
            broker_client(learning.broker, name),
            Topics(learning.broker.prefix),
            read_private_key(learning.signing_key),
            read_public_key(learning.aggregator_key),
        )
        self._stack.enter_context(in_thread(site.client.run))
        return site


@contextmanager
def provisioned(command, folder):
    with ExitStack() as stack:
        yield Provisioned(command, folder, stack)


def last_round(aggregator, number):
    def ended():
        rounds = aggregator.status(1)["rounds"]
        return (
            rounds and (rounds[0]["number"], rounds[0]["phase"]) == (number, "ended") and rounds[0]
        )

    return wait_for(ended, 240)
