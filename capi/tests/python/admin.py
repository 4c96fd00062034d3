from confluent_kafka import KafkaError
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

from common import CLUSTER, PATIENCE, TOPIC, raised, until


def topics_are_created_grown_and_deleted():
    admin, name = AdminClient(CLUSTER), TOPIC + "-made"

    def size():
        return len(admin.list_topics(name, PATIENCE).topics[name].partitions)

    results = admin.create_topics([NewTopic(name, 2, 1, config={"retention.ms": "600000"}), NewTopic(TOPIC, 1, 1)])
    results[name].result(PATIENCE)
    assert raised(results[TOPIC].result).code() == KafkaError.TOPIC_ALREADY_EXISTS
    until(lambda: size() == 2)
    admin.create_partitions([NewPartitions(name, 3)])[name].result(PATIENCE)
    until(lambda: size() == 3)
    admin.delete_topics([name])[name].result(PATIENCE)
    until(lambda: size() == 0)
    assert raised(admin.delete_topics([name])[name].result).code() == KafkaError.UNKNOWN_TOPIC_OR_PART
