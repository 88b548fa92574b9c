"""librdkafka's own mock cluster, which speaks the real protocol on free ports of loopback.

Python's client can start one, but only the C library can take a broker down or expire records.
"""

import ctypes
import json

import psutil
import pytest

TOPIC = "tickets"
BROKERS = 3


class Cluster:
    def __init__(self):
        self.kafka = pytest.importorskip("confluent_kafka")
        mapped = [own.path for own in getattr(psutil.Process(), "memory_maps", list)()]
        paths = [path for path in mapped if "librdkafka" in path]
        if not paths:
            pytest.skip("needs the path of the librdkafka that is loaded")
        self._library = ctypes.CDLL(paths[0])
        settings = self._call("conf_new")
        for name, value in {"test.mock.num.brokers": str(BROKERS), "log_level": "0"}.items():
            self._call("conf_set", settings, name, value, None, 0)
        self._owner = self._call("new", 0, settings, None, 0)
        self._cluster = self._call("handle_mock_cluster", self._owner)
        self.brokers = ctypes.string_at(self.tell("cluster_bootstraps")).decode()
        self.url = f"kafka://{self.brokers}/{TOPIC}"
        self._producer = None

    def _call(self, name, *arguments):
        function = getattr(self._library, f"rd_kafka_{name}")
        function.restype = ctypes.c_void_p
        given = [own.encode() if isinstance(own, str) else own for own in arguments]
        return ctypes.c_void_p(function(*given))

    def tell(self, what, *arguments):
        return self._call(f"mock_{what}", self._cluster, *arguments)

    def create(self, partitions):
        self.tell("topic_create", TOPIC, partitions, 1)
        self._producer = None
        return self

    def expire(self, partition, before):
        self.tell("partition_delete_records", TOPIC, partition, ctypes.c_int64(before))

    def client(self, kind, **settings):
        dotted = {name.replace("_", "."): value for name, value in settings.items()}
        return kind({"bootstrap.servers": self.brokers, "log_level": 0} | dotted)

    def add(self, partition, *records, **more):
        self.spread([(partition, record) for record in records], **more)

    def spread(self, records, **more):
        """Write each record to its partition. A batch is one record, since it expires whole."""
        if self._producer is None:
            self._producer = self.client(self.kafka.Producer, batch_num_messages=1, linger_ms=0)
        for partition, record in records:
            value = json.dumps(record) if isinstance(record, dict) else record
            self._producer.produce(TOPIC, value, partition=partition, **more)
        assert self._producer.flush(60) == 0

    def committed(self, group, partitions):
        consumer = self.client(self.kafka.Consumer, group_id=group)
        asked = [self.kafka.TopicPartition(TOPIC, number) for number in range(partitions)]
        found = [own.offset for own in consumer.committed(asked, 60)]
        consumer.close()
        return found

    def close(self):
        self._producer = None
        self._call("destroy", self._owner)
