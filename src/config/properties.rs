//! The one table of settings. It gives the typed methods, the parser and the reference.

use alloc::string::String;
use alloc::vec::Vec;

use super::groups::{Assignor, GroupProtocol};
use super::schema::{check, first, getter, parse, properties};
use super::security::{
    HostCheck, MAX_EXTENSIONS_BYTES, MAX_SECRET_BYTES, Mechanism, Secret, SecurityProtocol, TlsBackend,
    TokenMethod,
};
use super::values::{Acks, IsolationLevel, OffsetReset, SpoolOverflow, Value};
use super::{Config, MAX_SPOOL_BYTES, Property, Scope};
use crate::compression::Compression;
use crate::error::Error;
use crate::partitioner::Partitioner;

const MAX: i64 = i32::MAX as i64;
const PEM_BYTES: i64 = 1 << 20;
const HOUR_MS: i64 = 3_600_000;

properties! {
    Memory {
        /// The most heap that the client uses. The default is about 10 MiB, or 11 MiB for a consumer with a
        /// group. A producer takes only 4.6 MiB of it until it writes to hundreds of partitions. It grows if other
        /// settings, such as `message.max.bytes`, need more.
        ["memory.budget.bytes"]
        memory(usize): usize;

        /// Leaves the budget untouched until it is needed, so that only a burst makes it resident.
        /// Otherwise it is touched at the start, so that a shortage shows then (all but a consumer's codec
        /// state, which is made when a codec is first met). The default is false if `memory.budget.bytes`
        /// is set, and true otherwise.
        ["memory.lazy"]
        lazy_memory(bool): bool;

        /// The most brokers that the client is connected to at once. It rotates through the others. The default
        /// follows from the budget.
        ["memory.max.brokers"]
        max_brokers(u32): u32, in 1..=10_000;

        /// The most topics that the client uses. The default follows from the budget.
        ["memory.max.topics"]
        max_topics(u32): u32, in 1..=60_000;

        /// The most partitions that the client's topics have together. The default follows from the budget.
        ["memory.max.partitions"]
        max_partitions(u32): u32, in 1..=1_000_000;
    }

    Connection {
        /// Brokers to ask for the rest of the cluster, as `host:port` separated by commas.
        ["bootstrap.servers", "metadata.broker.list"]
        brokers(&str): String = String::new(), in 0..=65_536;

        /// How the brokers' listener protects its connections. The TLS and SASL settings are errors unless
        /// this uses them.
        ["security.protocol"]
        security_protocol(SecurityProtocol): SecurityProtocol = SecurityProtocol::Plaintext;

        /// The library that does TLS. The default is `openssl` in a build that has that feature, as the command,
        /// the connector and the stand-in do, and otherwise `rustls`.
        ["ssl.backend"]
        tls_backend(TlsBackend): TlsBackend;

        /// The name that brokers use for this client in logs and quotas.
        ["client.id"]
        client_id(&str): String = "pollka".into(), in 0..=4_000;

        /// Asks the cluster to create a topic that does not exist. The default is true for a producer and
        /// false for a consumer.
        ["allow.auto.create.topics"]
        allow_topic_creation(bool): bool;

        /// How long a topic may stay unknown before that is an error: a new one takes a moment to reach
        /// every broker. The default is 30000 for a producer and 2000 for a consumer.
        ["topic.metadata.propagation.max.ms"]
        topic_wait_ms(u32): u32;

        /// The age at which a busy client refreshes its metadata, to notice new partitions. An idle
        /// producer never does.
        ["metadata.max.age.ms", "topic.metadata.refresh.interval.ms"]
        metadata_max_age_ms(u32): u32 = 180_000, in 1..=MAX;

        /// How long a broker may be silent before the connection is replaced, beyond the wait that the
        /// request allows it and the time that its records need on the link. Each timeout in a row doubles
        /// it, up to eight times its value.
        ["socket.timeout.ms"]
        socket_timeout_ms(u32): u32 = 15_000, in 10..=HOUR_MS;

        /// How long a new connection may wait for its first answer, with the name lookup, and for each step
        /// of a login. Each timeout in a row doubles it, up to four times, to suit slow links.
        ["socket.connection.setup.timeout.ms"]
        connect_timeout_ms(u32): u32 = 10_000, in 10..=HOUR_MS;

        /// A connection idle for this long is replaced at its next use, as a NAT may have dropped it in
        /// silence. 0 keeps it.
        ["connections.max.idle.ms"]
        max_idle_ms(u32): u32 = 210_000;

        /// The kernel's send buffer for each socket, which lies outside the budget. 0 leaves it to the system.
        ["socket.send.buffer.bytes"]
        socket_send_buffer_bytes(u32): u32 = 0;

        /// The kernel's receive buffer for each socket, which lies outside the budget. 0 leaves it to the system.
        ["socket.receive.buffer.bytes"]
        socket_receive_buffer_bytes(u32): u32 = 0;

        /// The wait before connecting again. It doubles with each failure, less up to a quarter of jitter.
        ["reconnect.backoff.ms"]
        reconnect_backoff_ms(u32): u32 = 100, in 1..=HOUR_MS;

        /// The longest wait before connecting again.
        ["reconnect.backoff.max.ms"]
        reconnect_backoff_max_ms(u32): u32 = 10_000, in 1..=HOUR_MS;

        /// The wait before repeating a request. It doubles with each failure, less up to a quarter of jitter.
        ["retry.backoff.ms"]
        retry_backoff_ms(u32): u32 = 100, in 1..=HOUR_MS;

        /// The longest wait before repeating a request.
        ["retry.backoff.max.ms"]
        retry_backoff_max_ms(u32): u32 = 1_000, in 1..=HOUR_MS;
    }

    Tls {
        /// The CAs to trust: a PEM, DER, PKCS#12 or JKS file, or a folder of PEM files. The default is the system's.
        ["ssl.ca.location"]
        ca_file(&str): String, in 1..=4096;

        /// The password of that file, if it is PKCS#12 or JKS. Without it a JKS file is read unchecked.
        ["ssl.truststore.password"]
        truststore_password(&str): Secret, in 0..=1024;

        /// CAs to trust, as PEM text.
        ["ssl.ca.pem"]
        ca_pem(&str): String, in 1..=PEM_BYTES;

        /// A PEM or DER file with the client's certificate, then any intermediate ones.
        ["ssl.certificate.location"]
        certificate_file(&str): String, in 1..=4096;

        /// The same as PEM text.
        ["ssl.certificate.pem"]
        certificate_pem(&str): String, in 1..=PEM_BYTES;

        /// A PEM or DER file with the client's private key, in PKCS#8, RSA or EC form.
        ["ssl.key.location"]
        key_file(&str): String, in 1..=4096;

        /// The same as PEM text.
        ["ssl.key.pem"]
        key_pem(&str): Secret, in 1..=PEM_BYTES;

        /// The password of an encrypted key. In a keystore, the default is the keystore's.
        ["ssl.key.password"]
        key_password(&str): Secret, in 0..=1024;

        /// A PKCS#12, JKS or PEM file that has both the client's key and its certificates.
        ["ssl.keystore.location"]
        keystore_file(&str): String, in 1..=4096;

        /// The password of that file.
        ["ssl.keystore.password"]
        keystore_password(&str): Secret, in 0..=1024;

        /// Whether the broker's certificate must list the host. With `none` its chain is still verified.
        ["ssl.endpoint.identification.algorithm"]
        host_check(HostCheck): HostCheck = HostCheck::Https;

        /// With false, any certificate is accepted, and anyone on the path can pose as the broker.
        ["enable.ssl.certificate.verification"]
        verify_certificates(bool): bool = true;

        /// The versions of TLS to offer, separated by commas. Those before `TLSv1.2` are left out.
        ["ssl.enabled.protocols"]
        tls_versions(&str): String = "TLSv1.2,TLSv1.3".into(), in 1..=255;

        /// A PEM or DER file of revocation lists, one of which must be from the broker's CA. It needs OpenSSL.
        ["ssl.crl.location"]
        crl_file(&str): String, in 1..=4096;

        /// The cipher suites to offer: a list in OpenSSL's form, or Java's names separated by commas. It needs OpenSSL.
        ["ssl.cipher.suites"]
        cipher_suites(&str): String, in 1..=8192;

        /// The curves to offer, in OpenSSL's form. It needs OpenSSL.
        ["ssl.curves.list"]
        curves(&str): String, in 1..=4096;

        /// The signature algorithms to offer, in OpenSSL's form. It needs OpenSSL.
        ["ssl.sigalgs.list"]
        signature_algorithms(&str): String, in 1..=4096;

        /// OpenSSL's providers to load into the process, separated by commas, such as `default,tpm2`. It needs OpenSSL.
        ["ssl.providers"]
        openssl_providers(&str): String, in 1..=4096;
    }

    Sasl {
        /// How to log in.
        ["sasl.mechanism", "sasl.mechanisms"]
        sasl_mechanism(Mechanism): Mechanism;

        /// The user, for PLAIN and SCRAM.
        ["sasl.username"]
        sasl_username(&str): String, in 1..=1024;

        /// The password, for PLAIN and SCRAM.
        ["sasl.password"]
        sasl_password(&str): Secret, in 1..=MAX_SECRET_BYTES as i64;
    }

    OAuth {
        /// Where tokens come from. With `default` the application gives them. The default is `oidc` if
        /// `sasl.oauthbearer.token.endpoint.url` is set.
        ["sasl.oauthbearer.method"]
        token_method(TokenMethod): TokenMethod;

        /// A first token for OAUTHBEARER, used until it is refused or `set_oauth_token` replaces it.
        ["sasl.oauthbearer.token"]
        oauth_token(&str): Secret, in 1..=MAX_SECRET_BYTES as i64;

        /// SASL extensions to send with each token, as `name=value` separated by commas. In a value, `\,` is a comma.
        ["sasl.oauthbearer.extensions"]
        oauth_extensions(&str): String, in 0..=MAX_EXTENSIONS_BYTES as i64;

        /// Makes unsigned tokens from `sasl.oauthbearer.config`, which only a test broker takes.
        ["enable.sasl.oauthbearer.unsecure.jwt"]
        unsigned_tokens(bool): bool = false;

        /// What an unsigned token claims, such as `principal=admin scope=a,b lifeSeconds=600`.
        ["sasl.oauthbearer.config"]
        unsigned_claims(&str): Secret, in 0..=MAX_SECRET_BYTES as i64;
    }

    Oidc {
        /// Where to get tokens with the client credentials grant. A `file:` URL names a file that holds the token.
        ["sasl.oauthbearer.token.endpoint.url"]
        token_endpoint(&str): String, in 1..=4096;

        /// The client's id at that endpoint.
        ["sasl.oauthbearer.client.id", "sasl.oauthbearer.client.credentials.client.id"]
        oidc_client_id(&str): String, in 1..=4096;

        /// The client's secret at that endpoint.
        ["sasl.oauthbearer.client.secret", "sasl.oauthbearer.client.credentials.client.secret"]
        oidc_client_secret(&str): Secret, in 1..=4096;

        /// The scope to ask for.
        ["sasl.oauthbearer.scope"]
        oidc_scope(&str): String, in 1..=4096;

        /// The audience to ask for, which some providers need.
        ["sasl.oauthbearer.audience"]
        oidc_audience(&str): String, in 1..=4096;

        /// URL-encodes the id and the secret, as RFC 6749 asks. Java and librdkafka do not by default.
        ["sasl.oauthbearer.header.urlencode"]
        oidc_urlencode(bool): bool = false;

        /// The CAs to trust for the endpoint, in any form that `ssl.ca.location` takes. The default is the system's.
        ["https.ca.location"]
        https_ca_file(&str): String, in 1..=4096;

        /// The password of that file.
        ["https.truststore.password"]
        https_truststore_password(&str): Secret, in 0..=1024;

        /// CAs to trust for the endpoint, as PEM text.
        ["https.ca.pem"]
        https_ca_pem(&str): String, in 1..=PEM_BYTES;

        /// Whether the endpoint's certificate must list its host.
        ["https.endpoint.identification.algorithm"]
        https_host_check(HostCheck): HostCheck = HostCheck::Https;
    }

    Aws {
        /// The cluster's region. The default is that in the brokers' names, or else that of `AWS_REGION` or the profile.
        ["sasl.aws.region"]
        aws_region(&str): String, in 1..=64;

        /// The profile to take credentials from. The default is to look where AWS's SDKs do.
        ["sasl.aws.profile"]
        aws_profile(&str): String, in 1..=1024;

        /// An access key to use instead.
        ["sasl.aws.access.key.id"]
        aws_access_key_id(&str): String, in 1..=1024;

        /// That key's secret.
        ["sasl.aws.secret.access.key"]
        aws_secret_access_key(&str): Secret, in 1..=1024;

        /// That key's session token, if it is temporary.
        ["sasl.aws.session.token"]
        aws_session_token(&str): Secret, in 1..=8192;

        /// A role to assume with those credentials.
        ["sasl.aws.role.arn"]
        aws_role_arn(&str): String, in 1..=2048;

        /// The name of that role's session, which is part of the principal that the brokers see.
        ["sasl.aws.role.session.name"]
        aws_role_session_name(&str): String = "pollka".into(), in 1..=64;

        /// The external id that the role demands.
        ["sasl.aws.role.external.id"]
        aws_role_external_id(&str): Secret, in 1..=1224;
    }

    Kerberos {
        /// The first part of the brokers' principals, as in `kafka/HOST@REALM`.
        ["sasl.kerberos.service.name"]
        kerberos_service_name(&str): String = "kafka".into(), in 1..=255;

        /// The client's principal. The default is that of the keytab's first key, or of the ticket cache.
        ["sasl.kerberos.principal"]
        kerberos_principal(&str): String, in 1..=1024;

        /// A keytab from which to get tickets, and get them again as they age. Without one, run `kinit`.
        ["sasl.kerberos.keytab"]
        kerberos_keytab(&str): String, in 1..=4096;

        /// A ticket cache, or `default` for the system's, which is tried before the keytab. With neither, the system's is used.
        ["sasl.kerberos.ticket.cache"]
        kerberos_ticket_cache(&str): String, in 1..=4096;
    }

    Producer {
        /// Who must have a record before it is acknowledged.
        ["acks", "request.required.acks"]
        acks(Acks): Acks = Acks::All;

        /// Lets the broker discard the repeats that retries cause. The default is true with `acks=all`,
        /// which it needs, and false otherwise.
        ["enable.idempotence"]
        idempotence(bool): bool;

        /// How long a batch waits for more records before it is sent.
        ["linger.ms", "queue.buffering.max.ms"]
        linger_ms(u32): u32 = 5, in 0..=HOUR_MS;

        /// The most bytes in a batch, before compression. A small budget or a slow link lowers it. One
        /// larger record goes alone.
        ["batch.size"]
        batch_bytes(u32): u32 = 262_144, in 1..=MAX;

        /// The most records in a batch.
        ["batch.num.messages"]
        batch_records(u32): u32 = 1_000_000, in 1..=MAX;

        /// The largest record, with about 70 bytes of framing, and the largest request that holds more than
        /// one. The default is 1000000, or for a record less in a small budget or beside a spool. A value
        /// that is set must fit a budget that is set.
        ["message.max.bytes"]
        max_record_bytes(u32): u32, in 128..=1_000_000_000;

        /// The most records that may await their reports. 0 leaves the limit to the budget.
        ["queue.buffering.max.messages"]
        max_queued_records(u32): u32 = 0;

        /// Has every report carry its record, not only that of a failure. A record then keeps its place in
        /// the queue until it is reported, and a compressed batch is decompressed again.
        ["delivery.report.records"]
        report_records(bool): bool = false;

        /// The codec for batches. A batch that it does not shrink is sent as it is.
        ["compression.type", "compression.codec"]
        compression(Compression): Compression = Compression::None;

        /// The level for gzip (0 to 9) or zstd (up to 22). -1 is the default, which is 5 for gzip and 1 for zstd.
        ["compression.level"]
        compression_level(i32): i32 = -1, in -131_072..=22;

        /// How long after `produce` a record fails if it is still not acknowledged. 0 is never. By
        /// default it fails after 300000 in which its broker has stored nothing either, so a queue on a slow
        /// link can take longer. With a spool the default is 0, and it counts from when the record is read back.
        ["delivery.timeout.ms", "message.timeout.ms"]
        delivery_timeout_ms(u32): u32;

        /// How long the broker may wait for replicas before it answers.
        ["request.timeout.ms"]
        request_timeout_ms(u32): u32 = 30_000, in 1..=HOUR_MS;

        /// How often a batch is sent again after a retriable failure.
        ["retries", "message.send.max.retries"]
        retries(u32): u32 = i32::MAX as u32;

        /// The most unanswered requests on a connection. More than 5 counts as 5. Without idempotence a
        /// partition has one batch in flight, so that retries keep the order.
        ["max.in.flight.requests.per.connection", "max.in.flight"]
        max_in_flight(u32): u32 = 5, in 1..=MAX;

        /// The most bytes of Kafka's protocol written in a second, to all brokers together and after
        /// compression. TLS and TCP come on top. 0 is no limit.
        ["max.send.bytes.per.second"]
        max_send_bytes_per_s(u32): u32 = 0;

        /// How keys map to partitions. `murmur2_random` agrees with Java, and `consistent_random` (CRC32)
        /// with librdkafka. The `_random` ones spread records that have no key.
        ["partitioner"]
        partitioner(Partitioner): Partitioner = Partitioner::Murmur2Random;

        /// Records without a key stay on one partition for at least this long, or until its batch is
        /// full. 0 deals them out one by one.
        ["sticky.partitioning.linger.ms"]
        sticky_linger_ms(u32): u32 = 10, in 0..=HOUR_MS;
    }

    Transaction {
        /// Makes the producer write in transactions, and fences any earlier one with this id. It must be the same
        /// after a restart, and no two running producers may share it. With a spool, each record is then delivered
        /// exactly once. Empty is none.
        ["transactional.id"]
        transactional_id(&str): String, in 0..=1_000;
        /// How long a transaction may stay open before its coordinator aborts it. Until then it holds
        /// `read_committed` consumers back. A spool doubles the default while one record needs longer on its link.
        ["transaction.timeout.ms"]
        transaction_timeout_ms(u32): u32 = 60_000, in 1..=MAX;
    }

    Spool {
        /// A folder in which accepted records wait until they are reported. It is created if need be.
        ["spool.directory"]
        spool_directory(&str): String, in 1..=4000;

        /// The most that the spool's records take on disk. `spool.directory` needs it.
        ["spool.max.bytes"]
        spool_max_bytes(u64): u64, in 4 << 20..=MAX_SPOOL_BYTES as i64;

        /// What a full spool does with a new record.
        ["spool.overflow"]
        spool_overflow(SpoolOverflow): SpoolOverflow = SpoolOverflow::Refuse;

        /// The longest that a record waits to become durable, and a report to be remembered. Unless
        /// `spool.sync.bytes` comes first, the disk is synced no more often than this.
        ["spool.sync.ms"]
        spool_sync_ms(u32): u32 = 1_000;

        /// Syncs early once this many bytes have been accepted, or reported, since the last sync.
        ["spool.sync.bytes"]
        spool_sync_bytes(u32): u32 = 1 << 20, in 1..=1 << 20;
    }

    Consumer {
        /// What to do when a position is out of range, or was lost to truncation or to the topic being
        /// created again. `earliest` and `latest` go on and raise an event. By default the partition is
        /// paused and `poll` returns the error, so that nothing is skipped in silence. It also says where a
        /// group starts that has no committed offset, which by default is at the oldest record.
        ["auto.offset.reset"]
        offset_reset(OffsetReset): OffsetReset;

        /// Which records of transactions are delivered.
        ["isolation.level"]
        isolation_level(IsolationLevel): IsolationLevel = IsolationLevel::ReadCommitted;

        /// Where this consumer runs, as in the brokers' `broker.rack`. It then reads from a replica there, if
        /// the brokers have a `replica.selector.class` (KIP-392).
        ["client.rack"]
        client_rack(&str): String, in 0..=255;

        /// Verifies each batch's checksum.
        ["check.crcs"]
        check_crcs(bool): bool = true;

        /// Delivers an empty batch, whose `is_end` is true, each time that a partition's end is reached.
        ["enable.partition.eof"]
        partition_eof(bool): bool = false;

        /// The bytes that a broker gathers before it answers a fetch, unless `fetch.wait.max.ms` passes.
        ["fetch.min.bytes"]
        fetch_min_bytes(u32): u32 = 1, in 1..=MAX;

        /// The longest that a broker holds a fetch while it has less than `fetch.min.bytes`. The default
        /// is 500 if that is above 1. Otherwise a wait delays nothing, and the default is 25000.
        ["fetch.wait.max.ms"]
        fetch_wait_ms(u32): u32, in 0..=300_000;

        /// The bytes asked of a broker in one fetch. Replies are streamed, so it may exceed the budget.
        /// The default is twice the plan's receive space, or on a fast link with a long round trip what arrives in
        /// 16 of those, up to 50 MiB.
        ["fetch.max.bytes"]
        fetch_max_bytes(u32): u32, in 1..=MAX;

        /// The bytes asked of one partition in one fetch. The default is `fetch.max.bytes`.
        ["max.partition.fetch.bytes", "fetch.message.max.bytes"]
        partition_fetch_bytes(u32): u32, in 1..=MAX;

        /// The most that is received ahead of the application, give or take one batch from each broker.
        /// This keeps a large lazy budget from filling. The default is the plan's receive space.
        ["fetch.queue.bytes"]
        fetch_queue_bytes(u32): u32, in 1..=MAX;
    }

    Group {
        /// The group that a consumer joins when it subscribes, and whose offsets it commits.
        ["group.id"]
        group_id(&str): String, in 1..=4_000;

        /// Makes the member static: one that restarts within `session.timeout.ms` gets its partitions
        /// back with no rebalance. It must be unique in the group.
        ["group.instance.id"]
        instance_id(&str): String, in 1..=249;

        /// How the members agree on who reads what. `consumer` is KIP-848, and needs Kafka 4. `share`
        /// makes a work queue a member of a share group (KIP-932), and needs Kafka 4.2.
        ["group.protocol"]
        group_protocol(GroupProtocol): GroupProtocol = GroupProtocol::Classic;

        /// With the classic protocol, the assignors that this member offers, best first.
        ["partition.assignment.strategy"]
        assignors(&[Assignor]): Vec<Assignor> = alloc::vec![Assignor::Range, Assignor::RoundRobin];

        /// With KIP-848, the broker's assignor to use, such as `uniform` or `range`.
        ["group.remote.assignor"]
        remote_assignor(&str): String, in 1..=255;

        /// A member that gets no heartbeat through for this long loses its partitions. With KIP-848 the
        /// broker has its own, and this should match it.
        ["session.timeout.ms"]
        session_timeout_ms(u32): u32 = 45_000, in 100..=HOUR_MS;

        /// The time between heartbeats, which is how soon a member hears of a rebalance. With KIP-848 the
        /// broker chooses.
        ["heartbeat.interval.ms"]
        heartbeat_ms(u32): u32 = 3_000, in 1..=HOUR_MS;

        /// How long a rebalance waits for this member's next `poll`. `poll_io` keeps a member alive, but
        /// gives up no partitions.
        ["max.poll.interval.ms"]
        rebalance_timeout_ms(u32): u32 = 300_000, in 100..=24 * HOUR_MS;

        /// The most records in one batch that `poll` returns. A member of a group gets fewer if its handler
        /// is slow, whatever this says.
        ["max.poll.records"]
        max_poll_records(u32): u32, in 1..=MAX;

        /// How long a revoked partition waits for the application to drop its batches, or settle its jobs.
        ["group.revoke.wait.ms"]
        revoke_wait_ms(u32): u32 = 30_000;

        /// Commits the batches that the application has finished with: regularly, before a revoke, and in `close`.
        ["enable.auto.commit"]
        auto_commit(bool): bool = true;

        /// The time between automatic commits.
        ["auto.commit.interval.ms"]
        auto_commit_interval_ms(u32): u32 = 5_000, in 1..=MAX;

        /// The most jobs of a work queue that may be unsettled at once. In a share group it is also the most
        /// records that a member has acquired.
        ["queue.window"]
        queue_window(u32): u32 = 256, in 1..=10_000;

        /// How often a work queue's job may be given out, counting its requeued copies, before it goes to the
        /// topic `TOPIC-failed`. 0 is no limit. The default is 10, or in a share group 5, which is the broker's own
        /// `group.share.delivery.count.limit`. It must not be above that, where the broker drops the job.
        ["queue.max.attempts"]
        queue_max_attempts(u32): u32;
    }
}
