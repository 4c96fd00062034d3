//! The properties that Java's client 4.4 or librdkafka 2.14 has and pollka does not.

/// What becomes of another client's property.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Treatment {
    /// It is turned into pollka's own, for the values that have a counterpart.
    Translated,
    /// It only tunes something that pollka lacks.
    Skipped,
    /// It changes safety or meaning, so any value but its default is an error, for this reason.
    Refused(&'static str),
}

#[derive(Clone, Copy)]
pub(super) enum Rule {
    Rename(&'static str),
    /// `translate` looks at its value.
    ByValue,
    Skip,
    Refuse {
        why: &'static str,
        default: &'static str,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Foreign {
    pub name: &'static str,
    pub rule: Rule,
    /// Whether Java alone has it, and so a file that holds it has Java's escapes.
    pub is_java: bool,
}

impl Foreign {
    pub fn treatment(self) -> Treatment {
        match self.rule {
            Rule::Rename(_) | Rule::ByValue => Treatment::Translated,
            Rule::Skip => Treatment::Skipped,
            Rule::Refuse { why, .. } => Treatment::Refused(why),
        }
    }
}

const fn refuse(why: &'static str, default: &'static str) -> Rule {
    Rule::Refuse { why, default }
}

const NO_JAVA_CODE: Rule = refuse("pollka cannot run a Java class", "");
const NO_ASSERTIONS: Rule = refuse("pollka's OIDC login takes a client secret, and signs no assertion", "");

/// Each row's names are separated by white space.
const JAVA: &[(&str, Rule)] = &[
    ("fetch.max.wait.ms", Rule::Rename("fetch.wait.max.ms")),
    ("max.request.size", Rule::Rename("message.max.bytes")),
    ("receive.buffer.bytes", Rule::Rename("socket.receive.buffer.bytes")),
    ("send.buffer.bytes", Rule::Rename("socket.send.buffer.bytes")),
    ("ssl.keystore.certificate.chain", Rule::Rename("ssl.certificate.pem")),
    ("ssl.keystore.key", Rule::Rename("ssl.key.pem")),
    ("ssl.truststore.certificates", Rule::Rename("ssl.ca.pem")),
    ("ssl.truststore.location", Rule::Rename("ssl.ca.location")),
    (
        "interceptor.classes partitioner.class partitioner.ignore.keys sasl.client.callback.handler.class
        sasl.jaas.config sasl.login.callback.handler.class sasl.oauthbearer.jwt.retriever.class ssl.keystore.type
        ssl.truststore.type",
        Rule::ByValue,
    ),
    ("sasl.login.class security.providers ssl.engine.factory.class", NO_JAVA_CODE),
    ("bootstrap.controllers", refuse("pollka talks only to brokers", "")),
    ("config.providers", refuse("pollka replaces no variables, so write their values in", "")),
    ("exclude.internal.topics", refuse("pollka's patterns leave internal topics out", "true")),
    ("transaction.two.phase.commit.enable", refuse("pollka has no two-phase commit", "false")),
    ("sasl.oauthbearer.assertion.template.file", NO_ASSERTIONS),
    // A broker's, which are often copied into its clients' files.
    (
        "sasl.enabled.mechanisms sasl.kerberos.principal.to.local.rules sasl.mechanism.controller.protocol
        sasl.mechanism.inter.broker.protocol sasl.server.callback.handler.class security.inter.broker.protocol
        ssl.client.auth ssl.principal.mapping.rules",
        Rule::Skip,
    ),
    (
        "auto.include.jmx.reporter bootstrap.resolve.timeout.ms buffer.memory buffer.memory.allocation.strategy
        compression.gzip.level compression.lz4.level compression.zstd.level default.api.timeout.ms
        internal.throw.on.fetch.stable.offset.unsupported key.deserializer key.serializer max.block.ms
        metadata.cluster.check.enable metadata.max.idle.ms metric.reporters metrics.num.samples
        metrics.recording.level metrics.sample.window.ms partitioner.adaptive.partitioning.enable
        partitioner.availability.timeout.ms partitioner.rack.aware sasl.kerberos.ticket.renew.jitter
        sasl.kerberos.ticket.renew.window.factor sasl.login.connect.timeout.ms sasl.login.read.timeout.ms
        sasl.login.refresh.buffer.seconds sasl.login.refresh.min.period.seconds sasl.login.refresh.window.factor
        sasl.login.refresh.window.jitter sasl.login.retry.backoff.max.ms sasl.login.retry.backoff.ms
        sasl.oauthbearer.allow.unverified.audience sasl.oauthbearer.allow.unverified.issuer
        sasl.oauthbearer.clock.skew.seconds sasl.oauthbearer.expected.audience sasl.oauthbearer.expected.issuer
        sasl.oauthbearer.jwks.endpoint.refresh.ms sasl.oauthbearer.jwks.endpoint.retry.backoff.max.ms
        sasl.oauthbearer.jwks.endpoint.retry.backoff.ms sasl.oauthbearer.jwks.endpoint.url
        sasl.oauthbearer.jwt.validator.class sasl.oauthbearer.scope.claim.name share.acquire.mode
        socket.connection.setup.timeout.max.ms ssl.keymanager.algorithm ssl.protocol ssl.provider
        ssl.secure.random.implementation ssl.trustmanager.algorithm value.deserializer value.serializer",
        Rule::Skip,
    ),
];

/// librdkafka's, some of which Java has too.
const LIBRDKAFKA: &[(&str, Rule)] = &[
    ("enable.auto.offset.store", refuse("pollka commits what the application has finished with", "true")),
    ("enable.gapless.guarantee", refuse("pollka goes on after a message has failed", "false")),
    ("group.protocol.type", refuse("pollka's groups are consumers", "consumer")),
    ("offset.store.method", refuse("pollka keeps offsets in Kafka", "broker")),
    ("plugin.library.paths", refuse("pollka has no plugins", "")),
    ("queuing.strategy", refuse("pollka keeps messages in order", "fifo")),
    ("ssl.engine.location", refuse("OpenSSL's engines have given way to ssl.providers", "")),
    ("topic.blacklist", refuse("pollka hides no topics", "")),
    ("sasl.oauthbearer.grant.type", refuse("pollka's OIDC login has only that of client credentials", "client_credentials")),
    ("sasl.oauthbearer.metadata.authentication.type", refuse("pollka's OIDC login takes a client secret", "none")),
    (
        "sasl.oauthbearer.assertion.file sasl.oauthbearer.assertion.jwt.template.file
        sasl.oauthbearer.assertion.private.key.file sasl.oauthbearer.assertion.private.key.pem",
        NO_ASSERTIONS,
    ),
    (
        "api.version.fallback.ms api.version.request api.version.request.timeout.ms auto.commit.enable
        broker.address.family broker.address.ttl broker.version.fallback builtin.features client.dns.lookup
        client.software.name client.software.version consume.callback.max.messages coordinator.query.interval.ms
        debug delivery.report.only.error enable.metrics.push enable.random.seed enable.sparse.connections
        enabled_events fetch.error.backoff.ms fetch.queue.backoff.ms internal.termination.signal
        log.connection.close log.queue log.thread.name log_level message.copy.max.bytes
        metadata.recovery.rebootstrap.trigger.ms metadata.recovery.strategy metadata.request.timeout.ms
        offset.store.path offset.store.sync.interval.ms produce.offset.report
        queue.buffering.backpressure.threshold queue.buffering.max.kbytes queued.max.messages.kbytes
        queued.min.messages receive.message.max.bytes reconnect.backoff.jitter.ms sasl.kerberos.kinit.cmd
        sasl.kerberos.min.time.before.relogin sasl.oauthbearer.assertion.algorithm
        sasl.oauthbearer.assertion.claim.aud sasl.oauthbearer.assertion.claim.exp.seconds
        sasl.oauthbearer.assertion.claim.iss sasl.oauthbearer.assertion.claim.jti.include
        sasl.oauthbearer.assertion.claim.nbf.seconds sasl.oauthbearer.assertion.claim.sub
        sasl.oauthbearer.assertion.private.key.passphrase sasl.oauthbearer.sub.claim.name
        share.acknowledgement.mode socket.blocking.max.ms socket.keepalive.enable socket.max.fails
        socket.nagle.disable ssl.ca.certificate.stores ssl.engine.id statistics.interval.ms
        topic.metadata.refresh.fast.cnt topic.metadata.refresh.fast.interval.ms topic.metadata.refresh.sparse",
        Rule::Skip,
    ),
];

pub(super) fn all() -> impl Iterator<Item = Foreign> {
    let rows = JAVA.iter().map(|row| (row, true)).chain(LIBRDKAFKA.iter().map(|row| (row, false)));
    rows.flat_map(|(&(names, rule), is_java)| {
        names.split_ascii_whitespace().map(move |name| Foreign { name, rule, is_java })
    })
}

pub(super) fn find(name: &str) -> Option<Foreign> {
    all().find(|foreign| foreign.name.eq_ignore_ascii_case(name.trim()))
}
