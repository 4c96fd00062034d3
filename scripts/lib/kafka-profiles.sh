# What each test cluster is: its release, size, ports and broker properties. Needs common.sh.
# shellcheck shell=bash disable=SC2034,SC2154

current_kafka=4.4.0
# scripts/old-kafka chooses this one.
ancient_kafka=${POLLKA_OLD_KAFKA:-2.1.1}

# To add a cluster, add a row with an unused slot. "quick" turns the optimizing compiler off, which
# saves CPU and memory at start-up and would slow a benchmark's broker.
profiles="
name        slot  version         brokers  metadata   auto_create  jit
main        1     $current_kafka  3        kraft      false        quick
auto        2     $current_kafka  1        kraft      true         full
old         3     3.9.2           1        zookeeper  false        quick
old-auto    4     3.9.2           1        zookeeper  true         quick
secure      5     $current_kafka  1        kraft      false        full
ancient     6     $ancient_kafka  2        zookeeper  false        quick
old-own     7     3.9.2           1        zookeeper  true         quick
own         8     $current_kafka  1        kraft      true         quick
faults      9     $current_kafka  3        kraft      false        quick
old-faults  0     3.9.2           3        kraft      false        quick
"

cluster_names() { awk 'NR > 2 && NF { print $1 }' <<<"$profiles"; }

# Loads a cluster's row into variables named after the columns, and its folder into $state.
select_cluster() {
  local row
  row=$(awk -v name="$1" 'NR > 2 && NF && $1 == name' <<<"$profiles")
  [[ -n $row ]] || die "no cluster is called '$1'; there are: $(cluster_names | xargs)"
  read -r name slot version brokers metadata auto_create jit <<<"$row"
  state=$cache/clusters/$name
}

# A port is 19SNL: slot, node (0 is ZooKeeper or the KDC) and listener. Listener 0 is plaintext, 9 is the
# controller, and the others are for TLS and SASL. Only a cluster of one broker can have more than ten.
address() { echo "127.0.0.1:$((19000 + 100 * slot + 10 * $1 + $2))"; }

bootstrap_list() {
  local id
  for id in $(seq "$brokers"); do address "$id" 0; done | paste -sd,
}

zookeeper_properties() {
  local address
  address=$(address 0 0)
  cat <<END
clientPortAddress=${address%:*}
clientPort=${address#*:}
dataDir=$state/zookeeper.data
admin.enableServer=false
forceSync=no
END
}

broker_properties() {
  local id=$1 replicas=$((brokers > 3 ? 3 : brokers))
  "${metadata}_broker_properties" "$id"
  cat <<END
advertised.listeners=PLAINTEXT://$(address "$id" 0)
log.dirs=$state/$id.data
auto.create.topics.enable=$auto_create

# Several brokers share a couple of cores.
background.threads=2
num.io.threads=2
num.network.threads=1
log.cleaner.dedupe.buffer.size=4194304
log.index.size.max.bytes=524288
offsets.topic.num.partitions=2
offsets.topic.replication.factor=$replicas
transaction.state.log.num.partitions=2
transaction.state.log.replication.factor=$replicas
transaction.state.log.min.isr=1
share.coordinator.state.topic.num.partitions=2
share.coordinator.state.topic.replication.factor=$replicas
share.coordinator.state.topic.min.isr=1

# Tests should not wait for new followers, groups or compaction.
replica.fetch.backoff.ms=100
replica.fetch.wait.max.ms=100
group.initial.rebalance.delay.ms=0
log.cleaner.backoff.ms=1000

# Nor for a transaction to time out, a share group's first assignment, or a job's lock to run out.
transaction.abort.timed.out.transaction.cleanup.interval.ms=500
group.share.heartbeat.interval.ms=500
group.share.min.heartbeat.interval.ms=500
group.share.assignment.interval.ms=0
group.share.min.record.lock.duration.ms=1000

# Nothing expires by age, since tests write old timestamps. A topic's retention.bytes, or its
# deletion, frees the disk within seconds.
log.retention.ms=-1
log.segment.bytes=134217728
log.retention.check.interval.ms=1000
log.segment.delete.delay.ms=1000
log.initial.task.delay.ms=0
END
  [[ $name != auto ]] || delayed_listener_properties "$id"
  # An election would end the fault that the test of a reassignment sets up.
  [[ $name != ancient ]] || echo auto.leader.rebalance.enable=false
  [[ $name != *faults ]] || failover_properties
  [[ $name != faults ]] || rack_properties "$id"
  [[ $name != secure ]] || security_properties "$id"
}

# Listener 1 advertises port 2, where the benchmark runs a slow link to it.
delayed_listener_properties() {
  cat <<END
listeners=PLAINTEXT://$(address "$1" 0),DELAYED://$(address "$1" 1),CONTROLLER://$(address "$1" 9)
advertised.listeners=PLAINTEXT://$(address "$1" 0),DELAYED://$(address "$1" 2)
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,DELAYED:PLAINTEXT,CONTROLLER:PLAINTEXT
END
}

# The fault tests kill and freeze brokers and members, and should not wait long for the others to take over.
failover_properties() {
  cat <<END
broker.session.timeout.ms=3000
replica.lag.time.max.ms=4000
replica.socket.timeout.ms=4000
leader.imbalance.check.interval.seconds=5
group.min.session.timeout.ms=3000
END
}

# A consumer whose client.rack is rack-N reads from broker N.
rack_properties() {
  cat <<END
broker.rack=rack-$1
replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector
END
}

kraft_broker_properties() {
  local id=$1 voter voters=()
  for voter in $(seq "$brokers"); do voters+=("$voter@$(address "$voter" 9)"); done
  cat <<END
node.id=$id
process.roles=broker,controller
listeners=PLAINTEXT://$(address "$id" 0),CONTROLLER://$(address "$id" 9)
controller.listener.names=CONTROLLER
controller.quorum.voters=$(IFS=, && echo "${voters[*]}")
broker.heartbeat.interval.ms=500
END
}

zookeeper_broker_properties() {
  cat <<END
broker.id=$1
listeners=PLAINTEXT://$(address "$1" 0)
zookeeper.connect=$(address 0 0)
zookeeper.connection.timeout.ms=120000
END
}
