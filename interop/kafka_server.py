"""A real Kafka on loopback, for the tests and the benchmarks."""

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewPartitions, NewTopic

SCRIPT = Path(__file__).resolve().parent / "kafka" / "server.sh"


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [s.getsockname()[1] for s in sockets]
    for s in sockets:
        s.close()
    return ports


class Kafka:
    """One broker, which keeps its topics in a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.ports = free_ports(2)
        self.address = f"127.0.0.1:{self.ports[0]}"
        self.log = folder / "server.log"

    def settings(self, **more: Any) -> dict[str, Any]:
        """Returns those of a client. In the names of more, an underscore stands for a dot."""
        own = {"bootstrap.servers": self.address, "enable.metrics.push": False, "log_level": 0}
        return own | {"reconnect.backoff.max.ms": 500} | {name.replace("_", "."): value for name, value in more.items()}

    def url(self, topic: str) -> str:
        return f"kafka://{self.address}/{topic}"

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen([SCRIPT, self.folder, *map(str, self.ports)], stdout=log, stderr=log)

    def wait(self) -> None:
        """Returns when each partition has its leader."""
        admin = AdminClient(self.settings())
        deadline = time.monotonic() + 300
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                cluster = admin.list_topics(timeout=1)
                leaders = [p.leader for topic in cluster.topics.values() for p in topic.partitions.values()]
                if cluster.brokers and -1 not in leaders:
                    return
            except KafkaException:
                pass
            time.sleep(0.1)
        raise RuntimeError(f"Kafka did not start:\n{self.log.read_text()}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def create(self, topic: str, partitions: int, config: dict[str, str] | None = None) -> None:
        admin = AdminClient(self.settings())
        admin.create_topics([NewTopic(topic, partitions, config=config or {})])[topic].result()
        self.await_partitions(admin, topic, partitions)

    def grow(self, topic: str, partitions: int) -> None:
        admin = AdminClient(self.settings())
        admin.create_partitions([NewPartitions(topic, partitions)])[topic].result()
        self.await_partitions(admin, topic, partitions)

    def await_partitions(self, admin: AdminClient, topic: str, partitions: int) -> None:
        """The controller answers before the broker has heard."""
        deadline = time.monotonic() + 60
        while len(admin.list_topics(topic, timeout=60).topics[topic].partitions) < partitions:
            assert time.monotonic() < deadline, f"{topic} does not get its partitions"
            time.sleep(0.05)


@contextmanager
def running(folder: Path) -> Iterator[Kafka]:
    subprocess.run([SCRIPT], check=True)  # A first download must not count as a slow start.
    kafka = Kafka(folder)
    kafka.start()
    try:
        kafka.wait()
        yield kafka
    finally:
        kafka.kill()
