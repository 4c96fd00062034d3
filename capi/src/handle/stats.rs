//! The statistics JSON: the part of librdkafka's that pollka has figures for.

use std::time::{Duration, Instant};

use pollka::Stats;
use serde_json::{Map, json};

use super::State;
use crate::code::Code;
use crate::conf::Conf;
use crate::event::{Kind, Notice};
use crate::queue::MAIN;
use crate::time::unix_time;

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
    pub(super) fn post_statistics(&mut self, now: Instant) {
        if self.statistics.due_at.is_none_or(|due_at| now < due_at) {
            return;
        }
        self.statistics.due_at = Some(now + self.statistics.interval);
        let clients: Vec<Stats> = self.stats().collect();
        let sum = |figure: fn(&Stats) -> u64| clients.iter().map(figure).sum::<u64>();
        // librdkafka has throttling in milliseconds, and the others in microseconds.
        let windows = [
            (sum(|s| s.reply_wait_ms * 1000), sum(|s| s.replies)),
            (sum(|s| s.throttled_ms), sum(|s| s.replies)),
            (sum(|s| s.batch_wait_ms * 1000), sum(|s| s.batches)),
        ];
        let before = std::mem::replace(&mut self.statistics.windows, windows);
        let [rtt, throttle, int_latency] = std::array::from_fn(|index| {
            let (total, count) = (windows[index].0 - before[index].0, windows[index].1 - before[index].1);
            json!({"avg": total / count.max(1), "sum": total, "cnt": count})
        });
        let broker = |(name, &is_up): (&String, &bool)| {
            let state = if is_up { "UP" } else { "DOWN" };
            let figures = json!({
                "name": name, "nodename": name, "state": state,
                "rtt": rtt, "throttle": throttle, "int_latency": int_latency,
            });
            (name.clone(), figures)
        };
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
            "brokers": self.cx.links.states.iter().map(broker).collect::<Map<_, _>>(),
            "topics": self.consumer.as_ref().map_or(json!({}), |consumer| consumer.statistics(&self.cx)),
        });
        self.cx.queues.post(MAIN, Notice::new(Kind::Stats, Code::NONE, report));
    }
}
