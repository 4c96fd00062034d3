//! `rd_kafka_event_t`: anything that waits on a queue for the application.

use std::any::Any;
use std::ffi::{CStr, CString, c_char, c_int};
use std::fmt::Display;
use std::ptr::{self, NonNull};

use crate::code::Code;
use crate::conf::OnCommit;
use crate::ffi::{Buffer, Opaque, Out, c_string};
use crate::message::{Body, Message};
use crate::partitions::{Element, List};

macro_rules! kinds {
    ($($request:ident $number:literal $result_of:ident)*) => {
        /// The numbers are those of the header. The first few are also the bits of `enabled_events`.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Kind {
            Report = 0x1,
            Fetch = 0x2,
            Log = 0x4,
            Error = 0x8,
            Rebalance = 0x10,
            Commit = 0x20,
            Stats = 0x40,
            TokenRefresh = 0x100,
            /// Only ever given to its callback.
            Throttle = 0,
            $($request = $number,)*
        }

        impl Kind {
            fn name(self) -> *const c_char {
                match self {
                    Self::Throttle => c"(NONE)".as_ptr(),
                    Self::Report => c"DeliveryReport".as_ptr(),
                    Self::Fetch => c"Fetch".as_ptr(),
                    Self::Log => c"Log".as_ptr(),
                    Self::Error => c"Error".as_ptr(),
                    Self::Rebalance => c"Rebalance".as_ptr(),
                    Self::Commit => c"OffsetCommit".as_ptr(),
                    Self::Stats => c"Stats".as_ptr(),
                    Self::TokenRefresh => c"SaslOAuthBearerTokenRefresh".as_ptr(),
                    $(Self::$request => concat!(stringify!($request), "Result\0").as_ptr().cast(),)*
                }
            }
        }

        $(/// The result of a request is its event.
        #[unsafe(no_mangle)]
        extern "C" fn $result_of(taken: Option<&Taken>) -> Option<&Taken> {
            taken?.if_kind(Kind::$request)
        })*
    };
}

kinds! {
    CreateTopics 100 rd_kafka_event_CreateTopics_result
    DeleteTopics 101 rd_kafka_event_DeleteTopics_result
    CreatePartitions 102 rd_kafka_event_CreatePartitions_result
    AlterConfigs 103 rd_kafka_event_AlterConfigs_result
    DescribeConfigs 104 rd_kafka_event_DescribeConfigs_result
    DeleteRecords 105 rd_kafka_event_DeleteRecords_result
    DeleteGroups 106 rd_kafka_event_DeleteGroups_result
    DeleteConsumerGroupOffsets 107 rd_kafka_event_DeleteConsumerGroupOffsets_result
    CreateAcls 0x400 rd_kafka_event_CreateAcls_result
    DescribeAcls 0x800 rd_kafka_event_DescribeAcls_result
    DeleteAcls 0x1000 rd_kafka_event_DeleteAcls_result
    ListConsumerGroups 0x2000 rd_kafka_event_ListConsumerGroups_result
    DescribeConsumerGroups 0x4000 rd_kafka_event_DescribeConsumerGroups_result
    ListConsumerGroupOffsets 0x8000 rd_kafka_event_ListConsumerGroupOffsets_result
    AlterConsumerGroupOffsets 0x10000 rd_kafka_event_AlterConsumerGroupOffsets_result
    IncrementalAlterConfigs 0x20000 rd_kafka_event_IncrementalAlterConfigs_result
    DescribeUserScramCredentials 0x40000 rd_kafka_event_DescribeUserScramCredentials_result
    AlterUserScramCredentials 0x80000 rd_kafka_event_AlterUserScramCredentials_result
    DescribeTopics 0x100000 rd_kafka_event_DescribeTopics_result
    DescribeCluster 0x200000 rd_kafka_event_DescribeCluster_result
    ListOffsets 0x400000 rd_kafka_event_ListOffsets_result
    ElectLeaders 0x800000 rd_kafka_event_ElectLeaders_result
}

pub enum Event {
    /// A record, a partition's end, or a consumer's error.
    Fetched(Message),
    Report(Message),
    Notice(Box<Notice>),
}

/// An event that is not a message. Each kind uses some of the fields.
pub struct Notice {
    pub kind: Kind,
    pub code: Code,
    pub text: CString,
    /// A log line's level, or a throttle's milliseconds.
    pub number: c_int,
    pub facility: &'static CStr,
    pub partitions: Option<List>,
    /// A commit's own callback, in place of the handle's.
    pub on_commit: Option<OnCommit>,
    pub opaque: Opaque,
    /// What an admin request has found.
    pub result: Option<Box<dyn Any + Send>>,
}

impl Notice {
    pub fn new(kind: Kind, code: Code, text: impl Display) -> Self {
        let (partitions, on_commit, opaque, result) = Default::default();
        Self {
            kind,
            code,
            text: c_string(text),
            number: 0,
            facility: c"",
            partitions,
            on_commit,
            opaque,
            result,
        }
    }
}

impl From<Notice> for Event {
    fn from(notice: Notice) -> Self {
        Self::Notice(Box::new(notice))
    }
}

impl Event {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Fetched(_) => Kind::Fetch,
            Self::Report(_) => Kind::Report,
            Self::Notice(notice) => notice.kind,
        }
    }
}

/// An event in the application's hands. It has one message at most.
pub struct Taken {
    event: Event,
    is_read: bool,
}

impl Taken {
    pub fn new(event: Event) -> Box<Self> {
        Box::new(Self { event, is_read: false })
    }

    /// A consumer's error waits in line with its messages, and is an error to the application.
    fn kind(&self) -> Kind {
        match &self.event {
            Event::Fetched(error) if error.visible.code != Code::NONE => Kind::Error,
            event => event.kind(),
        }
    }

    pub fn notice(&self) -> Option<&Notice> {
        if let Event::Notice(notice) = &self.event { Some(notice) } else { None }
    }

    pub fn result<T: 'static>(&self) -> Option<&T> {
        self.notice()?.result.as_ref()?.downcast_ref()
    }

    pub fn if_kind(&self, kind: Kind) -> Option<&Self> {
        (self.event.kind() == kind).then_some(self)
    }

    fn text_if(&self, kind: Kind) -> *const c_char {
        self.if_kind(kind).and_then(Self::notice).map_or(ptr::null(), |notice| notice.text.as_ptr())
    }

    fn message(&self) -> Option<&Message> {
        if let Event::Fetched(message) | Event::Report(message) = &self.event { Some(message) } else { None }
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_event_destroy(_: Option<Box<Taken>>) {}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_event_type(taken: Option<&Taken>) -> c_int {
    taken.map_or(0, |taken| taken.kind() as c_int)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_event_name(taken: Option<&Taken>) -> *const c_char {
    taken.map_or(Kind::Throttle, Taken::kind).name()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_event_error(taken: &Taken) -> Code {
    match &taken.event {
        Event::Fetched(message) | Event::Report(message) => message.visible.code,
        Event::Notice(notice) => notice.code,
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_event_error_string(taken: &Taken) -> *const c_char {
    // A consumer's error has its reason as its value.
    if let Event::Fetched(error) = &taken.event
        && error.visible.code != Code::NONE
    {
        return error.visible.value.cast();
    }
    let explained = taken.notice().filter(|notice| notice.code != Code::NONE && !notice.text.is_empty());
    explained.map_or(rd_kafka_event_error(taken).label(), |notice| &notice.text).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_event_error_is_fatal(taken: &Taken) -> c_int {
    (rd_kafka_event_error(taken) == Code::FATAL).into()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_event_opaque(taken: &Taken) -> Opaque {
    taken.notice().map(|notice| notice.opaque).unwrap_or_default()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_event_message_count(taken: &Taken) -> usize {
    taken.message().is_some().into()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_event_message_next(taken: &mut Taken) -> Option<NonNull<Body>> {
    let was_read = std::mem::replace(&mut taken.is_read, true);
    taken.message().filter(|_| !was_read).map(Message::lend)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_event_message_array(
    taken: &mut Taken,
    messages: Out<NonNull<Body>>,
    size: usize,
) -> usize {
    if size == 0 {
        return 0;
    }
    let Some(message) = rd_kafka_event_message_next(taken) else { return 0 };
    messages.set(message);
    1
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_event_topic_partition_list(taken: &mut Taken) -> Option<&mut List> {
    if let Event::Notice(notice) = &mut taken.event { notice.partitions.as_mut() } else { None }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_event_topic_partition(taken: &Taken) -> Option<Box<Element>> {
    let visible = &taken.message()?.visible;
    // SAFETY: a handle keeps its topics for life, and its events are destroyed before it.
    let mut element = Element::new(&unsafe { visible.topic.as_ref() }?.name, visible.partition);
    (element.offset, element.code) = (visible.offset, visible.code);
    Some(Box::new(element))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_event_stats(taken: &Taken) -> *const c_char {
    taken.text_if(Kind::Stats)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_event_config_string(taken: &Taken) -> *const c_char {
    taken.text_if(Kind::TokenRefresh)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_event_log(
    taken: &Taken,
    facility: Out<*const c_char>,
    text: Out<*const c_char>,
    level: Out<c_int>,
) -> c_int {
    let Some(line) = taken.if_kind(Kind::Log).and_then(Taken::notice) else { return -1 };
    facility.set(line.facility.as_ptr());
    text.set(line.text.as_ptr());
    level.set(line.number);
    0
}

/// pollka's log lines are not divided by context.
#[unsafe(no_mangle)]
extern "C" fn rd_kafka_event_debug_contexts(taken: &Taken, contexts: Buffer, size: usize) -> c_int {
    let Some(line) = taken.if_kind(Kind::Log).and_then(Taken::notice) else { return -1 };
    contexts.write(size, if line.number == libc::LOG_DEBUG { "all" } else { "" });
    0
}
