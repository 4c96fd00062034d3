//! What the workers did with each job, held against what the share group has recorded.

use pollka::Acknowledgement;
use pollka::mock::{Cluster, ShareRecord, ShareState};

use super::{GROUP, JOBS};

/// Kafka's default `group.share.delivery.count.limit`.
const DELIVERY_LIMIT: u32 = 5;

/// A partition and an offset.
pub type Place = (i32, i64);

#[derive(Debug, Default, Clone)]
pub struct Job {
    /// Whether the offset has a record, and not a marker or a hole that compaction left.
    pub exists: bool,
    pub deliveries: u32,
    /// The highest that a worker was told.
    pub delivery_count: u32,
    pub accepts: u32,
    pub releases: u32,
    pub rejects: u32,
}

pub struct Ledger {
    /// By partition and offset.
    pub jobs: Vec<Vec<Job>>,
    /// For each partition, the offset before which `audit` has seen every job's end.
    audited: Vec<usize>,
    /// For each partition, the first offset that no fault can have touched, if there is one.
    pub clean_from: Option<Vec<usize>>,
    /// Workers that have left. Each gives back what it had acquired and not handed out.
    pub departures: u32,
}

/// A job's value: its place, and padding.
pub fn value((partition, offset): Place, padding_bytes: usize) -> Vec<u8> {
    let mut value = vec![partition as u8];
    value.extend(offset.to_be_bytes());
    value.resize(value.len() + padding_bytes, b'.');
    value
}

impl Ledger {
    pub fn new(partitions: usize) -> Self {
        Self {
            jobs: vec![Vec::new(); partitions],
            audited: vec![0; partitions],
            clean_from: Some(vec![0; partitions]),
            departures: 0,
        }
    }

    pub fn job(&mut self, (partition, offset): Place) -> &mut Job {
        &mut self.jobs[partition as usize][offset as usize]
    }

    pub fn is_clean(&self, (partition, offset): Place) -> bool {
        self.clean_from.as_ref().is_some_and(|from| offset as usize >= from[partition as usize])
    }

    pub fn deliver(&mut self, cluster: &mut Cluster, place: Place, delivery_count: u32) {
        let record = cluster.share_group(GROUP).records(JOBS, place.0).get(place.1 as usize);
        let record = record.unwrap_or_else(|| panic!("job {place:?} was delivered, and never acquired"));
        assert!(
            (1..=DELIVERY_LIMIT).contains(&delivery_count),
            "job {place:?} has the count {delivery_count}"
        );
        let is_clean = self.is_clean(place);
        let job = self.job(place);
        job.deliveries += 1;
        job.delivery_count = job.delivery_count.max(delivery_count);
        if is_clean {
            assert_eq!(
                (record.state, record.delivery_count.into()),
                (ShareState::Acquired, delivery_count),
                "{place:?}"
            );
            assert_eq!(job.deliveries, job.releases + 1, "job {place:?} came again with no fault: {job:?}");
        }
    }

    pub fn acknowledge(&mut self, place: Place, acknowledgement: Acknowledgement) {
        let job = self.job(place);
        match acknowledgement {
            Acknowledgement::Accept => job.accepts += 1,
            Acknowledgement::Release => job.releases += 1,
            _ => job.rejects += 1,
        }
    }

    /// Checks each job that the group has finished with since the last call.
    pub fn audit(&mut self, cluster: &mut Cluster) {
        for partition in 0..self.jobs.len() {
            let records = cluster.share_group(GROUP).records(JOBS, partition as i32);
            for record in records[self.audited[partition]..].iter().take_while(|record| record.is_done()) {
                self.check_end((partition as i32, record.offset), record);
                self.audited[partition] += 1;
            }
        }
    }

    fn check_end(&self, place: Place, record: &ShareRecord) {
        let job = &self.jobs[place.0 as usize][place.1 as usize];
        let is_explained = match record.state {
            _ if !job.exists => job.deliveries == 0,
            ShareState::Accepted => job.accepts > 0,
            ShareState::Rejected => job.rejects > 0,
            // Kafka gives a job up after five deliveries, whether or not they reached a worker.
            ShareState::Exhausted => {
                !self.is_clean(place) || job.releases + self.departures >= DELIVERY_LIMIT
            }
            _ => false,
        };
        assert!(is_explained, "job {place:?} is lost: {job:?}, {record:?}");
    }

    /// Whether the group has finished with every job.
    pub fn is_done(&self) -> bool {
        self.jobs
            .iter()
            .zip(&self.audited)
            .all(|(jobs, &audited)| jobs[audited..].iter().all(|job| !job.exists))
    }

    /// Checks that no job that faults have spared was accepted twice, by workers or by the broker.
    pub fn check_accepted_once(&self, cluster: &mut Cluster) {
        for (partition, jobs) in (0..).zip(&self.jobs) {
            for (job, record) in jobs.iter().zip(cluster.share_group(GROUP).records(JOBS, partition)) {
                if job.exists && self.is_clean((partition, record.offset)) {
                    let expected = u32::from(record.state == ShareState::Accepted);
                    assert_eq!((job.accepts, record.accepts), (expected, expected), "{job:?}, {record:?}");
                }
            }
        }
    }
}
