//! The offsets of any partition, assigned or not.

use std::sync::Arc;

use super::{Admin, Question, Target, Timeout};
use crate::consumer::Watermarks;
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::wire::Api;
use crate::wire::parser::Fields;
use crate::wire::requests::{self, EARLIEST, LATEST, Query};
use crate::wire::schema::{Field, Part};
use crate::wire::writer::{TopicName, Writer};

impl Admin {
    /// Asks a partition's leader for the ends of its log.
    pub fn watermarks(&mut self, topic: &str, partition: i32, timeout_ms: u32) -> Result<Watermarks, Error> {
        let mut timeout = Timeout::after(timeout_ms);
        let low = self.list_offset(topic, partition, EARLIEST, &mut timeout)?;
        Ok(Watermarks { low, high: self.list_offset(topic, partition, LATEST, &mut timeout)? })
    }

    /// The offset of the first record at or after `timestamp_ms`, if there is one.
    pub fn offset_for_time(
        &mut self,
        topic: &str,
        partition: i32,
        timestamp_ms: i64,
        timeout_ms: u32,
    ) -> Result<Option<i64>, Error> {
        let offset =
            self.list_offset(topic, partition, timestamp_ms.max(0), &mut Timeout::after(timeout_ms))?;
        Ok(Some(offset).filter(|&offset| offset >= 0))
    }

    fn list_offset(
        &mut self,
        topic: &str,
        partition: i32,
        timestamp: i64,
        timeout: &mut Timeout,
    ) -> Result<i64, Error> {
        let id = self.cluster.topic(topic)?;
        let timeout_ms = timeout.until.millis_since(timeout.now).min(i32::MAX as u64) as u32;
        let topic = self.cluster.topics[id].name.clone();
        let mut question = ListOffset { topic, partition, timestamp, timeout_ms, answer: Ok(-1) };
        self.ask(Target::Leader(id, partition), &mut question, timeout)?;
        Ok(question.answer.unwrap_or(-1))
    }
}

struct ListOffset {
    topic: Arc<str>,
    partition: i32,
    timestamp: i64,
    timeout_ms: u32,
    answer: Result<i64, ErrorCode>,
}

impl Question for ListOffset {
    fn api(&self) -> Api {
        Api::ListOffsets
    }

    fn write(&self, w: &mut Writer<'_>, leader_epoch: i32) {
        let query = Query { partition: self.partition, leader_epoch, value: self.timestamp };
        let topic = TopicName { name: &self.topic, id: Default::default() };
        requests::list_offsets(w, false, self.timeout_ms, [(topic, query)].into_iter());
    }

    fn reset(&mut self) {
        self.answer = Err(ErrorCode::OFFSET_NOT_AVAILABLE);
    }

    fn read(&mut self, part: Part, fields: &Fields) -> usize {
        if part == Part::Partition {
            self.answer = fields.error().map_or(Ok(fields.int64(Field::Offset)), Err);
        }
        0
    }

    fn finish(&mut self, _: &Fields) -> Result<(), Error> {
        let refused = |code| Error::from(ErrorKind::Broker(code)).in_partition(&self.topic, self.partition);
        self.answer.map(drop).map_err(refused)
    }
}
