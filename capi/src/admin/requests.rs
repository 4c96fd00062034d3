//! The admin calls that answer on a queue: their options, the thread that runs each, and their results.

use std::ffi::{CString, c_char, c_int};
use std::ptr;

use crate::code::Code;
use crate::event::{Kind, Notice, Taken};
use crate::ffi::{Buffer, Opaque, Out, c_string, guard};
use crate::handle::{Handle, spawn};
use crate::queue::{BACKGROUND, QueueId, QueueRef};
use crate::time::Timeout;

#[derive(Clone, Copy, Default)]
pub struct Options {
    request_timeout_ms: Option<c_int>,
    operation_timeout_ms: c_int,
    opaque: Opaque,
}

const DEFAULT_TIMEOUT_MS: c_int = 60_000;

pub struct TopicResult {
    name: CString,
    failure: Option<(Code, CString)>,
}

impl TopicResult {
    pub(super) fn new(name: &str, result: Result<(), pollka::Error>) -> Box<Self> {
        Box::new(Self {
            name: c_string(name),
            failure: result.err().map(|error| {
                (if error.timed_out() { Code::TIMED_OUT } else { Code::from(&error) }, c_string(error))
            }),
        })
    }
}

impl Notice {
    /// A request in which no topic got an answer has failed as a whole.
    pub(super) fn of_topics(kind: Kind, topics: TopicResults) -> Self {
        let timeouts = topics
            .iter()
            .filter_map(|topic| topic.failure.as_ref().filter(|failure| failure.0 == Code::TIMED_OUT));
        match timeouts.clone().next().filter(|_| timeouts.count() == topics.len()) {
            Some((code, why)) => Self::new(kind, *code, why.to_string_lossy()),
            None => Self { topics, ..Self::new(kind, Code::NONE, "") },
        }
    }
}

/// C reads this as an array of pointers.
pub type TopicResults = Box<[Box<TopicResult>]>;

impl Options {
    /// Runs `work` on a thread of its own, unless the handle is to have none, and posts what it returns.
    pub(super) fn run(
        options: Option<&Self>,
        queue: &QueueRef,
        kind: Kind,
        work: impl FnOnce(&Handle, Timeout) -> Notice + Send + 'static,
    ) {
        let (&QueueRef { handle, id, .. }, Self { request_timeout_ms, operation_timeout_ms, opaque }) =
            (queue, options.copied().unwrap_or_default());
        let timeout_ms = request_timeout_ms.unwrap_or(operation_timeout_ms.max(DEFAULT_TIMEOUT_MS));
        let result = move || Notice { opaque, ..work(handle, Timeout::new(timeout_ms)) };
        guard(|| {
            if !handle.has_io_thread {
                return handle.answer(id, result());
            }
            let run = move || handle.answer(id, result());
            if let Err(error) = spawn(handle, "pollka-admin", run) {
                handle.answer(id, Notice { opaque, ..Notice::new(kind, Code::CRIT_SYS_RESOURCE, error) });
            }
        });
    }

    pub fn refuse(options: Option<&Self>, queue: &QueueRef, kind: Kind, why: &'static str) {
        Self::run(options, queue, kind, move |_, _| Notice::new(kind, Code::NOT_IMPLEMENTED, why));
    }
}

impl Handle {
    fn answer(&self, queue: QueueId, result: Notice) {
        match queue == BACKGROUND && !self.has_io_thread {
            true => self.serve_in_background(result.into()),
            false => self.lock_to_change().cx.queues.post(queue, result),
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_new(_: &Handle, _operation: c_int) -> Box<Options> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_destroy(_: Option<Box<Options>>) {}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_set_opaque(options: &mut Options, opaque: Opaque) {
    options.opaque = opaque;
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_set_request_timeout(
    options: &mut Options,
    timeout_ms: c_int,
    _: Buffer,
    _: usize,
) -> Code {
    options.request_timeout_ms = Some(timeout_ms);
    Code::NONE
}

/// The controller is always given the whole of the request's time to finish.
#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AdminOptions_set_operation_timeout(
    options: &mut Options,
    timeout_ms: c_int,
    _: Buffer,
    _: usize,
) -> Code {
    options.operation_timeout_ms = timeout_ms;
    Code::NONE
}

/// The result of a call is its event.
macro_rules! results {
    ($($kind:ident $of_event:ident $topics:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $of_event(taken: &Taken) -> Option<&Taken> {
            taken.if_kind(Kind::$kind)
        }

        #[unsafe(no_mangle)]
        extern "C" fn $topics(taken: &Taken, count: Out<usize>) -> *const Box<TopicResult> {
            let topics = taken.notice().map_or(&[][..], |notice| &notice.topics);
            count.set(topics.len());
            topics.as_ptr()
        }
    )*};
}

results! {
    CreateTopics rd_kafka_event_CreateTopics_result rd_kafka_CreateTopics_result_topics
    DeleteTopics rd_kafka_event_DeleteTopics_result rd_kafka_DeleteTopics_result_topics
    CreatePartitions rd_kafka_event_CreatePartitions_result rd_kafka_CreatePartitions_result_topics
    // These two always fail, and have empty lists.
    AlterConfigs rd_kafka_event_AlterConfigs_result rd_kafka_AlterConfigs_result_resources
    DescribeConfigs rd_kafka_event_DescribeConfigs_result rd_kafka_DescribeConfigs_result_resources
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_result_name(result: &TopicResult) -> *const c_char {
    result.name.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_result_error(result: &TopicResult) -> Code {
    result.failure.as_ref().map_or(Code::NONE, |failure| failure.0)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_result_error_string(result: &TopicResult) -> *const c_char {
    result.failure.as_ref().map_or(ptr::null(), |failure| failure.1.as_ptr())
}
