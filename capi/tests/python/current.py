"""What only the current binding has. Each function prints what both libraries must agree on."""

from confluent_kafka import (ConsumerGroupTopicPartitions, ConsumerGroupState, ElectionType, KafkaException,
                             TopicCollection, libversion)
from confluent_kafka.admin import (AclBinding, AclBindingFilter, AclOperation, AclPermissionType, AdminClient,
                                   AlterConfigOpType, ConfigEntry, ConfigResource, OffsetSpec, ResourcePatternType,
                                   ResourceType, ScramCredentialInfo, ScramMechanism, UserScramCredentialDeletion,
                                   UserScramCredentialUpsertion)

from common import CLUSTER, PATIENCE, TOPIC, at, committed, consumer, fill, producer, take, until

__all__ = ["libversion"]
admin = AdminClient(CLUSTER)


def outcome(futures):
    """The result of a request for one item, or the name of its error."""
    (future,) = futures.values() if isinstance(futures, dict) else [futures]
    try:
        return future.result(PATIENCE)
    except KafkaException as error:
        return error.args[0].name()


def a_member_copies_in_a_transaction():
    fill(2, [0])
    reader, writer = consumer(enable_auto_commit=False), producer(transactional_id=TOPIC)
    reader.subscribe([TOPIC])
    writer.init_transactions(PATIENCE)
    writer.begin_transaction()
    for message in take(reader, 2):
        writer.produce(TOPIC, message.value() + b" copied", partition=1)
    writer.send_offsets_to_transaction([at(0, 2)], reader.consumer_group_metadata())
    writer.commit_transaction()
    print([(message.value(), message.leader_epoch()) for message in take(reader, 2)], committed(reader))
    reader.close()


def configs():
    def own():
        entries = outcome(admin.describe_configs([ConfigResource("topic", TOPIC)])).values()
        return {entry.name: entry.value for entry in entries if entry.source == 1 and entry.name.endswith(".ms")}

    change = ConfigEntry("retention.ms", "700000", incremental_operation=AlterConfigOpType.SET)
    print(outcome(admin.incremental_alter_configs([ConfigResource("topic", TOPIC, incremental_configs=[change])])))
    until(lambda: own() == {"retention.ms": "700000"})
    print(outcome(admin.alter_configs([ConfigResource("topic", TOPIC, {"segment.ms": "800000"})])))
    until(lambda: own() == {"segment.ms": "800000"})
    print(outcome(admin.alter_configs([ConfigResource("topic", TOPIC, {"no.such": "1"})])))
    print(outcome(admin.describe_configs([ConfigResource("topic", TOPIC + "-missing")])))
    entry = outcome(admin.describe_configs([ConfigResource("broker", "1")]))["node.id"]
    print(entry.value, entry.source, entry.is_read_only, entry.is_default, entry.is_sensitive)


def groups():
    fill(1, [0])
    reader = consumer(client_id="reader")
    reader.subscribe([TOPIC])
    take(reader, 1)
    for state in (ConsumerGroupState.STABLE, ConsumerGroupState.EMPTY):
        listed = outcome(admin.list_consumer_groups(states={state})).valid
        print([(one.state, one.type, one.is_simple_consumer_group) for one in listed if one.group_id == TOPIC])
    group = outcome(admin.describe_consumer_groups([TOPIC]))
    (member,) = group.members
    print(group.state, group.type, group.partition_assignor, group.coordinator.host, member.client_id, member.host)
    print(sorted(one.partition for one in member.assignment.topic_partitions), member.member_id == reader.memberid())
    print(outcome(admin.delete_consumer_groups([TOPIC])))
    reader.close()
    print([outcome(admin.delete_consumer_groups([TOPIC])) for _ in range(2)])


def group_offsets():
    def show(futures):
        print([(one.partition, one.offset, one.metadata or None, one.error)
               for one in sorted(outcome(futures).topic_partitions, key=lambda one: one.partition)])

    # A broker that has not heard of the new topic refuses its partitions.
    change = [ConsumerGroupTopicPartitions(TOPIC, [at(0, 5, "note"), at(1, 6)])]
    until(lambda: not any(one.error for one in outcome(admin.alter_consumer_group_offsets(change)).topic_partitions))
    show(admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(TOPIC)]))
    show(admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(TOPIC, [at(1), at(2)])]))


def partitions():
    fill(5, [0])
    print(outcome(admin.delete_records([at(0, 2)])).low_watermark, outcome(admin.delete_records([at(0, 9)])))
    for spec in (OffsetSpec.earliest(), OffsetSpec.latest(), OffsetSpec.for_timestamp(1 << 50)):
        print(outcome(admin.list_offsets({at(0): spec})).offset)
    print([error.name() for error in outcome(admin.elect_leaders(ElectionType.PREFERRED, [at(0)])).values()])


def descriptions():
    cluster, topic = outcome(admin.describe_cluster()), outcome(admin.describe_topics(TopicCollection([TOPIC])))
    print(cluster.cluster_id, sorted((node.id, node.host, node.port, node.rack) for node in cluster.nodes))
    print(topic.name, topic.is_internal, topic.topic_id.get_most_significant_bits() != 0, len(str(topic.topic_id)))
    print([(one.id, one.leader.host, len(one.replicas), len(one.isr)) for one in topic.partitions])
    print(outcome(admin.describe_topics(TopicCollection([TOPIC + "-missing"]))))


def acls():
    acl = AclBinding(ResourceType.TOPIC, TOPIC, ResourcePatternType.PREFIXED, "User:nobody", "*", AclOperation.WRITE,
                     AclPermissionType.DENY)
    own = AclBindingFilter(ResourceType.ANY, TOPIC, ResourcePatternType.ANY, None, None, AclOperation.ANY,
                           AclPermissionType.ANY)
    print(outcome(admin.create_acls([acl])))
    until(lambda: outcome(admin.describe_acls(own)) == [acl])
    print(outcome(admin.delete_acls([own])))


def users():
    def describe():
        return outcome(admin.describe_user_scram_credentials([TOPIC]))

    def set_password(iterations):
        credential = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, iterations)
        return outcome(admin.alter_user_scram_credentials([UserScramCredentialUpsertion(TOPIC, credential, b"word")]))

    print(describe(), set_password(5000))
    until(lambda: not isinstance(describe(), str))
    print([(one.mechanism, one.iterations) for one in describe().scram_credential_infos])
    deletion = UserScramCredentialDeletion(TOPIC, ScramMechanism.SCRAM_SHA_512)
    print(outcome(admin.alter_user_scram_credentials([deletion])))
