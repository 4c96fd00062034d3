//! Everything that goes wrong in the fault phase, and putting it right for the calm one.

use pollka::ErrorCode;
use pollka::mock::{Api, Fault};

use crate::batches;
use crate::profile::{Era, TOPICS};
use crate::reader::PARTITIONS;
use crate::world::{START_UNIX_MS, World};

/// Producer ids of the transactions that other clients write.
const FOREIGN_PRODUCERS: std::ops::Range<i64> = 9_000..9_003;

/// What Kafka can answer after the batch has reached the leader's log.
const AFTER_APPEND: &[i16] = &[-1, 3, 6, 7, 13, 20, 46, 56, 74];

/// What a producer, and a consumer with no group, ask.
const APIS: &[Api] = &[
    Api::Produce,
    Api::Fetch,
    Api::ListOffsets,
    Api::Metadata,
    Api::ApiVersions,
    Api::InitProducerId,
    Api::OffsetForLeaderEpoch,
];

/// The codes that each API's documentation and source list, and one that nobody knows.
fn codes(api: Api) -> &'static [i16] {
    match api {
        Api::Produce => &[
            -1, 2, 3, 5, 6, 7, 10, 13, 17, 18, 19, 21, 29, 31, 32, 43, 44, 45, 47, 49, 56, 59, 76, 87, 89,
            100, 999,
        ],
        Api::Fetch => &[-1, 1, 2, 3, 6, 9, 29, 35, 56, 70, 74, 75, 76, 78, 100, 103, 106, 999],
        Api::ListOffsets => &[-1, 3, 5, 6, 7, 9, 29, 35, 42, 43, 56, 74, 75, 78, 999],
        Api::Metadata => &[-1, 3, 5, 17, 29, 38, 100, 129, 999],
        Api::ApiVersions => &[-1, 35, 42, 129, 999],
        Api::InitProducerId => &[-1, 7, 14, 15, 16, 31, 999],
        Api::OffsetForLeaderEpoch => &[-1, 3, 6, 9, 29, 56, 74, 75, 999],
        other => panic!("no error codes are listed for {other:?}"),
    }
}

impl World {
    pub fn inject_fault(&mut self) {
        let broker = self.random.range(1..=self.profile.brokers.into()) as i32;
        let (topic, duration_ms) = (self.random.below(TOPICS.len()), self.random.scale(40_000));
        let kind = self.random.pick(&self.fault_kinds);
        log::debug!("fault {kind}: broker {broker}, topic {topic}, {duration_ms} ms");
        match kind {
            0..=4 => self.fail_request(),
            5..=7 if !self.net.links.is_empty() => {
                let index = self.random.below(self.net.links.len());
                let link = &mut self.net.links[index];
                match kind {
                    5 => link.cut(&mut self.random),
                    6 => link.stalled_until_ms = link.stalled_until_ms.max(self.now_ms + duration_ms),
                    _ => link.stalled_until_ms = u64::MAX,
                }
            }
            8 => self.net.black_holes_ms[broker as usize - 1] = self.now_ms + duration_ms,
            9 if self.cluster.is_running(broker) => self.cluster.stop_broker(broker),
            9 | 10 => self.cluster.start_broker(broker),
            11 => self.cluster.set_lagging(broker, self.random.percent(60)),
            12 => self.cluster.evict_sessions(),
            13 => {
                self.unix_skew_ms = self.random.pick(&[0, -START_UNIX_MS, 7_200_000, -5_000]);
                self.writer.has_clock_been_stepped = true;
            }
            // A suspended board, or an application that does not poll.
            14 => {
                self.clients.iter_mut().for_each(|client| client.asleep_until_ms = self.now_ms + duration_ms)
            }
            15 => self.clients[topic].asleep_until_ms = self.now_ms + duration_ms,
            16 | 17 => self.reader.meddle(!self.profile.truncates && !self.recreates, &mut self.random),
            18 => self.change_topic(topic),
            19 if self.random.percent(20) => self.purge(),
            20.. if self.cluster.topic(TOPICS[topic]).is_some() => self.change_partition(kind, topic, broker),
            _ => {}
        }
    }

    fn fail_request(&mut self) {
        let api = if self.random.percent(50) { Api::Produce } else { self.random.pick(APIS) };
        let fault = match self.random.below(10) {
            0 => Fault::DropReply,
            1 => Fault::Hang,
            2 => Fault::Throttle(self.random.scale(5_000) as u32),
            3..=5 if api == Api::Produce => Fault::FailAfterwards(ErrorCode(self.random.pick(AFTER_APPEND))),
            _ => Fault::Refuse(ErrorCode(self.random.pick(codes(api)))),
        };
        log::debug!("{api:?}: {fault:?}");
        (0..self.random.scale(4)).for_each(|_| self.cluster.inject(api, fault));
    }

    fn change_topic(&mut self, topic: usize) {
        let name = TOPICS[topic];
        match (self.cluster.topic(name), self.random.below(6)) {
            (None, _) => self.create_topic(topic),
            // Only topic ids tell a new topic from the old one of the same name.
            (Some(_), 0 | 1) if self.recreates && self.profile.era == Era::Current => {
                self.history.note_topic(&mut self.cluster, topic);
                self.cluster.delete_topic(name);
                self.writer.may_have_shrunk = true;
                if self.random.percent(60) {
                    self.create_topic(topic);
                }
            }
            (Some(existing), 2) => existing.max_message_bytes = self.random.range(150..=2_000) as usize,
            (Some(existing), 3) => existing.needs_keys = !existing.needs_keys,
            (Some(existing), 4) => {
                existing.timestamps_ms = START_UNIX_MS - 3_600_000..=START_UNIX_MS + 3_600_000
            }
            (Some(existing), _) => {
                let partitions = existing.partitions.len().min(5) as u32 + 1;
                self.cluster.create_topic(name, partitions);
            }
        }
    }

    pub fn create_topic(&mut self, topic: usize) {
        self.cluster.create_topic(TOPICS[topic], PARTITIONS as u32 + self.random.below(2) as u32);
    }

    fn change_partition(&mut self, kind: u8, topic: usize, broker: i32) {
        let index = self.random.below(PARTITIONS as usize) as i32;
        if kind == 22 && self.profile.truncates {
            self.history.note_partition(&mut self.cluster, topic, index);
            self.writer.is_forgotten = true;
        }
        let partition = self.cluster.partition(TOPICS[topic], index);
        let somewhere =
            self.random.range(partition.start_offset() as u64..=partition.end_offset() as u64) as i64;
        match kind {
            20 | 21 => partition.elect(broker),
            22 if self.profile.truncates => {
                self.history.logs.last_mut().unwrap().truncated_at =
                    Some(partition.elect_unclean(broker, somewhere))
            }
            23 if !self.profile.truncates => {
                partition.delete_records(somewhere.min(partition.stable_offset()))
            }
            // A broker that forgets a batch whose retry is yet to come cannot recognise it. There the promise ends.
            24 if !self.net.has_ghosts()
                && partition.records().iter().all(|r| self.writer.has_reported(r)) =>
            {
                partition.forget_producers();
                self.writer.is_forgotten = true;
            }
            25 => {
                _ = partition
                    .append(&batches::compacted(&[(1, &b"kept"[..]), (4, b"too")][..self.random.below(3)], 7))
            }
            26.. if self.profile.has_transactions => {
                // Many short transactions overflow the smallest table of aborted ones.
                for _ in 0..self.random.scale(300) {
                    let producer_id = self.random.pick(&Vec::from_iter(FOREIGN_PRODUCERS));
                    partition.append(&match self.random.percent(55) {
                        true => batches::transactional(
                            producer_id,
                            &[&partition.end_offset().to_be_bytes(), b"t"],
                        ),
                        false => batches::marker(producer_id, self.random.percent(30)),
                    });
                }
            }
            _ => {}
        }
    }

    /// Ends every fault. Connections that are half-open stay so: the clients must notice.
    pub fn heal(&mut self) {
        self.cluster.clear_faults();
        self.net.black_holes_ms.fill(0);
        for broker in self.cluster.broker_ids() {
            self.cluster.start_broker(broker);
            self.cluster.set_lagging(broker, false);
        }
        for (index, name) in TOPICS.into_iter().enumerate() {
            if self.cluster.topic(name).is_none() {
                self.create_topic(index);
            }
            for partition in &mut self.cluster.topic(name).unwrap().partitions {
                for producer_id in FOREIGN_PRODUCERS.filter(|_| self.profile.has_transactions) {
                    partition.append(&batches::marker(producer_id, producer_id % 2 == 0));
                }
            }
        }
        self.reader.resume_all();
    }
}
