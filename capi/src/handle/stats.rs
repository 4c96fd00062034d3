//! The statistics JSON. Parsers insist on every field of librdkafka's, so those that pollka does not measure are 0.

use std::time::{Duration, Instant};

use pollka::{BrokerStats, Metrics, PartitionStats, Stats};
use serde_json::{Value, json};

use super::{Handle, State};
use crate::code::Code;
use crate::conf::Conf;
use crate::event::{Kind, Notice};
use crate::ffi::{Out, c_string, guard, malloced};
use crate::partitions::OFFSET_INVALID;
use crate::queue::MAIN;
use crate::time::unix_time;

const UNMEASURED: &str = "simple_cnt txmsg_bytes rxmsg_bytes";
const UNMEASURED_OF_BROKER: &str = "stateage outbuf_cnt outbuf_msg_cnt waitresp_msg_cnt txerrs txretries txidle req_timeouts rx \
    rxerrs rxcorriderrs rxpartial rxidle zbuf_grow buf_grow";
const UNMEASURED_OF_PARTITION: &str = "msgq_bytes xmit_msgq_cnt xmit_msgq_bytes fetchq_cnt fetchq_size txbytes rxmsgs rxbytes \
    rx_ver_drops msgs_inflight next_ack_seq next_err_seq acked_msgid";
const UNMEASURED_OF_WINDOW: &str = "min max stddev p50 p75 p90 p95 p99 p99_99 outofrange hdrsize";

fn with_zeros(mut figures: Value, names: &str) -> Value {
    names.split_whitespace().for_each(|name| figures[name] = 0.into());
    figures
}

fn window(total: u64, count: u64) -> Value {
    with_zeros(json!({"avg": total / count.max(1), "sum": total, "cnt": count}), UNMEASURED_OF_WINDOW)
}

/// Adds one client's connections to a broker.
fn add_broker(brokers: &mut Value, broker: &BrokerStats, [rtt, throttle, int_latency]: &[Value; 3]) {
    let (id, source) =
        if broker.id < 0 { ("bootstrap".into(), "configured") } else { (broker.id.to_string(), "learned") };
    let name = format!("{}/{id}", broker.address);
    let figures = &mut brokers[&name];
    if figures.is_null() {
        let first = json!({
            "name": name, "nodeid": broker.id, "nodename": broker.address.to_string(), "source": source, "state": "DOWN",
            "rtt": rtt, "throttle": throttle, "int_latency": int_latency, "outbuf_latency": window(0, 0),
            "req": {}, "toppars": {},
        });
        *figures = with_zeros(first, UNMEASURED_OF_BROKER);
    }
    if broker.is_up {
        figures["state"] = "UP".into();
    }
    let traffic = &broker.traffic;
    for (name, count) in [
        ("waitresp_cnt", broker.requests_in_flight),
        ("tx", traffic.requests),
        ("txbytes", traffic.bytes_sent),
        ("rxbytes", traffic.bytes_received),
        ("connects", traffic.connects),
        ("disconnects", traffic.failures),
    ] {
        figures[name] = (figures[name].as_u64().unwrap_or(0) + count).into();
    }
}

fn partition(stats: &PartitionStats) -> Value {
    let [next, committed, high] = [stats.position, stats.committed, stats.high_watermark]
        .map(|offset| offset.unwrap_or(OFFSET_INVALID));
    let (leader, queued, stored) =
        (stats.leader.unwrap_or(-1), stats.queued_records.unwrap_or(0), stats.records.unwrap_or(0));
    let figures = json!({
        "partition": stats.partition, "broker": leader, "leader": leader, "desired": false, "unknown": false,
        "msgq_cnt": queued, "txmsgs": stored, "msgs": queued + stored, "fetch_state": "none", "next_offset": next,
        "query_offset": OFFSET_INVALID, "app_offset": OFFSET_INVALID, "stored_offset": OFFSET_INVALID,
        "commited_offset": committed, "committed_offset": committed, "eof_offset": OFFSET_INVALID, "lo_offset": OFFSET_INVALID,
        "hi_offset": high, "ls_offset": OFFSET_INVALID, "consumer_lag": -1, "consumer_lag_stored": -1,
    });
    with_zeros(figures, UNMEASURED_OF_PARTITION)
}

pub(super) struct Statistics {
    pub due_at: Option<Instant>,
    interval: Duration,
    started_at: Instant,
    /// The total time and the count behind each average, as of the last report.
    windows: [(u64, u64); 3],
}

impl Statistics {
    pub fn new(conf: &Conf) -> Self {
        let (interval, now) = (Duration::from_millis(conf.read("statistics.interval.ms")), Instant::now());
        let due_at = (!interval.is_zero() && conf.wants(Kind::Stats)).then(|| now + interval);
        Self { due_at, interval, started_at: now, windows: Default::default() }
    }
}

impl State {
    fn topic_statistics(&self, clients: &[Metrics]) -> Value {
        let mut topics = json!({});
        for topic in clients.iter().flat_map(|client| &client.topics) {
            let mut partitions = json!({});
            for stats in &topic.partitions {
                let mut figures = partition(stats);
                let own = self
                    .consumer
                    .as_ref()
                    .map(|consumer| consumer.statistics(&self.cx, &topic.name, stats.partition));
                own.iter()
                    .filter_map(Value::as_object)
                    .flatten()
                    .for_each(|(name, value)| figures[name] = value.clone());
                partitions[stats.partition.to_string()] = figures;
            }
            let figures = json!({"topic": topic.name, "batchsize": window(0, 0), "batchcnt": window(0, 0), "partitions": partitions});
            topics[&topic.name] = with_zeros(figures, "age metadata_age");
        }
        topics
    }

    pub(super) fn post_statistics(&mut self, now: Instant) {
        if self.statistics.due_at.is_none_or(|due_at| now < due_at) {
            return;
        }
        self.statistics.due_at = Some(now + self.statistics.interval);
        let report = self.report(now);
        self.cx.queues.post(MAIN, Notice::new(Kind::Stats, Code::NONE, report));
    }

    pub fn metrics(&mut self) -> Vec<Metrics> {
        let consumer = self.consumer.as_ref().map(|consumer| consumer.client.metrics());
        self.producer.clients().map(|producer| producer.metrics()).chain(consumer).collect()
    }

    fn report(&mut self, now: Instant) -> Value {
        let clients = self.metrics();
        let sum = |figure: fn(&Stats) -> u64| clients.iter().map(|client| figure(&client.stats)).sum::<u64>();
        // librdkafka has throttling in milliseconds, and the others in microseconds.
        let windows = [
            (sum(|s| s.reply_wait_ms * 1000), sum(|s| s.replies)),
            (sum(|s| s.throttled_ms), sum(|s| s.replies)),
            (sum(|s| s.batch_wait_ms * 1000), sum(|s| s.batches)),
        ];
        let before = std::mem::replace(&mut self.statistics.windows, windows);
        let windows = std::array::from_fn(|index| {
            window(windows[index].0 - before[index].0, windows[index].1 - before[index].1)
        });
        let mut brokers = json!({});
        clients
            .iter()
            .flat_map(|client| &client.brokers)
            .for_each(|broker| add_broker(&mut brokers, broker, &windows));
        // One thread serves them all.
        for figures in brokers.as_object_mut().into_iter().flat_map(|brokers| brokers.values_mut()) {
            figures["wakeups"] = self.watcher.wakeups.into();
        }
        let (handle, age_us) = (self.cx.handle, (now - self.statistics.started_at).as_micros() as u64);
        let by_role = |figure| if handle.is_consumer { [0, figure] } else { [figure, 0] };
        let [sent, received] = by_role(sum(|s| s.records));
        let report = json!({
            "name": handle.name.to_string_lossy(),
            "client_id": handle.conf.read::<String>("client.id"),
            "type": if handle.is_consumer { "consumer" } else { "producer" },
            "ts": age_us,
            "age": age_us,
            "time": unix_time().as_secs(),
            "replyq": self.outstanding() - self.producer.queued(),
            "msg_cnt": self.producer.queued(),
            "msg_size": by_role(sum(|s| s.queued_bytes as u64))[0],
            "msg_max": handle.conf.read::<u64>("queue.buffering.max.messages"),
            "msg_size_max": handle.conf.read::<u64>("queue.buffering.max.kbytes") << 10,
            "tx": sum(|s| s.requests),
            "tx_bytes": sum(|s| s.bytes_sent),
            "rx": sum(|s| s.replies),
            "rx_bytes": sum(|s| s.bytes_received),
            "txmsgs": sent,
            "rxmsgs": received,
            "metadata_cache_cnt": clients.iter().map(|client| client.topics.len()).sum::<usize>(),
            "brokers": brokers,
            "topics": self.topic_statistics(&clients),
        });
        with_zeros(report, UNMEASURED)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_dump(file: *mut libc::FILE, handle: &Handle) {
    guard(|| {
        let text = c_string(format_args!("{:#}\n", handle.lock().report(Instant::now())));
        // SAFETY: the header asks for an open file.
        unsafe { libc::fputs(text.as_ptr(), file) };
    });
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_brokers_learned_ids(handle: &Handle, count: Out<usize>) -> *mut i32 {
    guard(|| {
        let clients = handle.lock().metrics();
        let ids = clients.iter().flat_map(|client| &client.brokers).map(|broker| broker.id);
        let ids = std::collections::BTreeSet::from_iter(ids.filter(|&id| id >= 0));
        count.set(ids.len());
        malloced(Vec::from_iter(ids.into_iter().flat_map(i32::to_ne_bytes))).cast()
    })
}
