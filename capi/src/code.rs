//! librdkafka's error codes: their names and labels, and which stands for each of pollka's errors.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::sync::LazyLock;

use pollka::{Error, ErrorKind, GroupError, LinkError, LoginError, ProduceError, TransactionError};

use crate::ffi::{Failed, Out, c_string};

#[repr(transparent)]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Code(pub c_int);

impl Code {
    pub const BAD_MSG: Self = Self(-199);
    pub const BAD_COMPRESSION: Self = Self(-198);
    pub const DESTROY: Self = Self(-197);
    pub const FAIL: Self = Self(-196);
    pub const TRANSPORT: Self = Self(-195);
    pub const CRIT_SYS_RESOURCE: Self = Self(-194);
    pub const RESOLVE: Self = Self(-193);
    pub const MSG_TIMED_OUT: Self = Self(-192);
    pub const PARTITION_EOF: Self = Self(-191);
    pub const FS: Self = Self(-189);
    pub const UNKNOWN_PARTITION: Self = Self(-190);
    pub const UNKNOWN_TOPIC: Self = Self(-188);
    pub const ALL_BROKERS_DOWN: Self = Self(-187);
    pub const INVALID_ARG: Self = Self(-186);
    pub const TIMED_OUT: Self = Self(-185);
    pub const QUEUE_FULL: Self = Self(-184);
    pub const SSL: Self = Self(-181);
    pub const UNKNOWN_GROUP: Self = Self(-179);
    pub const PREV_IN_PROGRESS: Self = Self(-177);
    pub const ASSIGN_PARTITIONS: Self = Self(-175);
    pub const REVOKE_PARTITIONS: Self = Self(-174);
    pub const CONFLICT: Self = Self(-173);
    pub const STATE: Self = Self(-172);
    pub const NOT_IMPLEMENTED: Self = Self(-170);
    pub const AUTHENTICATION: Self = Self(-169);
    pub const NO_OFFSET: Self = Self(-168);
    pub const UNSUPPORTED_FEATURE: Self = Self(-165);
    pub const INTERRUPTED: Self = Self(-163);
    pub const NOENT: Self = Self(-156);
    pub const PURGE_QUEUE: Self = Self(-152);
    pub const PURGE_INFLIGHT: Self = Self(-151);
    pub const FATAL: Self = Self(-150);
    pub const INCONSISTENT: Self = Self(-149);
    pub const MAX_POLL_EXCEEDED: Self = Self(-147);
    pub const UNKNOWN_BROKER: Self = Self(-146);
    pub const NOT_CONFIGURED: Self = Self(-145);
    pub const FENCED: Self = Self(-144);
    pub const ASSIGNMENT_LOST: Self = Self(-142);
    pub const AUTO_OFFSET_RESET: Self = Self(-140);
    pub const NONE: Self = Self(0);
    pub const OFFSET_OUT_OF_RANGE: Self = Self(1);
    pub const UNKNOWN_TOPIC_OR_PART: Self = Self(3);
    pub const LEADER_NOT_AVAILABLE: Self = Self(5);
    pub const MSG_SIZE_TOO_LARGE: Self = Self(10);
    pub const OFFSET_METADATA_TOO_LARGE: Self = Self(12);
    pub const TOPIC_EXCEPTION: Self = Self(17);
    pub const UNKNOWN_MEMBER_ID: Self = Self(25);
    pub const OUT_OF_ORDER_SEQUENCE_NUMBER: Self = Self(45);

    pub fn of<T>(result: Result<T, Self>) -> Self {
        result.err().unwrap_or(Self::NONE)
    }

    pub fn label(self) -> &'static CStr {
        // SAFETY: a described code's texts are set, and never freed.
        self.described()
            .map_or(c"Unknown error code", |description| unsafe { CStr::from_ptr(description.label) })
    }

    pub fn name(self) -> &'static CStr {
        // SAFETY: as for the label.
        self.described()
            .map_or(c"ERR_UNKNOWN_CODE", |description| unsafe { CStr::from_ptr(description.name) })
    }

    /// Its two texts are set, and never freed.
    fn described(self) -> Option<&'static Description> {
        TABLE.get(usize::try_from(self.0.checked_sub(FIRST)?).ok()?).filter(|entry| !entry.label.is_null())
    }

    /// Reports the result of one of the older calls, which say why they failed in `errno` and
    /// `rd_kafka_last_error`.
    #[inline]
    pub fn remember<T>(result: Result<T, Self>) -> Option<T> {
        LAST.set(result.as_ref().err().copied().unwrap_or_default());
        if let Err(code) = &result {
            let errno = ERRNOS.iter().find(|(known, _)| known == code).map_or(libc::EINVAL, |pair| pair.1);
            // SAFETY: each thread has an `errno` for life.
            unsafe { libc::__errno_location().write(errno) };
        }
        result.ok()
    }
}

impl Failed for Code {
    const VALUE: Self = Self::FATAL;
}

impl From<ErrorKind> for Code {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Broker(code) | ErrorKind::NoIdempotence(Some(code)) => Self(code.0.into()),
            ErrorKind::Link(LinkError::Lookup) => Self::RESOLVE,
            ErrorKind::Link(_) | ErrorKind::NoBrokers => Self::TRANSPORT,
            ErrorKind::Tls(_) => Self::SSL,
            // Only a guess, and a broker that restarts does the same. Programs give up on a failed login.
            ErrorKind::Login(LoginError::Expected) => Self::TRANSPORT,
            ErrorKind::Login(_) => Self::AUTHENTICATION,
            ErrorKind::NoAnswer => Self::TIMED_OUT,
            ErrorKind::Interrupted => Self::DESTROY,
            ErrorKind::Purged | ErrorKind::Transaction(TransactionError::Aborted) => Self::PURGE_QUEUE,
            ErrorKind::Transaction(TransactionError::Fenced) => Self::FENCED,
            ErrorKind::Transaction(TransactionError::OutOfOrder)
            | ErrorKind::Produce(ProduceError::NoTransaction | ProduceError::TransactionFailed) => {
                Self::STATE
            }
            ErrorKind::Transaction(_) => Self::INCONSISTENT,
            ErrorKind::Produce(ProduceError::QueueFull) => Self::QUEUE_FULL,
            ErrorKind::Produce(ProduceError::TooLarge { .. }) | ErrorKind::BatchTooLarge { .. } => {
                Self::MSG_SIZE_TOO_LARGE
            }
            ErrorKind::Produce(ProduceError::UnknownPartition { .. })
            | ErrorKind::UnknownPartition { .. }
            | ErrorKind::NotAssigned => Self::UNKNOWN_PARTITION,
            ErrorKind::UnknownProperty
            | ErrorKind::InvalidSetting
            | ErrorKind::InvalidArgument
            | ErrorKind::Produce(_) => Self::INVALID_ARG,
            ErrorKind::BudgetTooSmall { .. } | ErrorKind::TableFull { .. } | ErrorKind::System => {
                Self::CRIT_SYS_RESOURCE
            }
            ErrorKind::UnsupportedApi(_) | ErrorKind::NoIdempotence(None) => Self::UNSUPPORTED_FEATURE,
            ErrorKind::UnknownTopic | ErrorKind::NoPartitions | ErrorKind::TopicRecreated => {
                Self::UNKNOWN_TOPIC_OR_PART
            }
            ErrorKind::NoLeader => Self::LEADER_NOT_AVAILABLE,
            ErrorKind::Overtaken => Self::OUT_OF_ORDER_SEQUENCE_NUMBER,
            ErrorKind::OffsetOutOfRange | ErrorKind::Truncated { .. } => Self::OFFSET_OUT_OF_RANGE,
            ErrorKind::UnreadableBatch(_) => Self::BAD_MSG,
            ErrorKind::Codec(_) => Self::BAD_COMPRESSION,
            ErrorKind::Group(GroupError::PartitionsLost | GroupError::SessionExpired) => {
                Self::ASSIGNMENT_LOST
            }
            ErrorKind::Group(GroupError::NoOffset) => Self::NO_OFFSET,
            ErrorKind::Group(GroupError::HasMembers) => Self::UNKNOWN_MEMBER_ID,
            _ => Self::FAIL,
        }
    }
}

impl From<&Error> for Code {
    fn from(error: &Error) -> Self {
        match error.kind().into() {
            // A call that never reached a broker says only that. The error callback has the cause.
            Self::RESOLVE | Self::SSL | Self::AUTHENTICATION if error.timed_out() => Self::TRANSPORT,
            code => code,
        }
    }
}

impl From<Error> for Code {
    fn from(error: Error) -> Self {
        (&error).into()
    }
}

const ERRNOS: [(Code, c_int); 10] = [
    (Code::INTERRUPTED, libc::EINTR),
    (Code::INVALID_ARG, libc::EINVAL),
    (Code::CONFLICT, libc::EBUSY),
    (Code::UNKNOWN_TOPIC, libc::ENOENT),
    (Code::UNKNOWN_PARTITION, libc::ESRCH),
    (Code::TIMED_OUT, libc::ETIMEDOUT),
    (Code::MSG_SIZE_TOO_LARGE, libc::EMSGSIZE),
    (Code::QUEUE_FULL, libc::ENOBUFS),
    (Code::FATAL, libc::ECANCELED),
    (Code::NONE, 0),
];

thread_local! {
    static LAST: Cell<Code> = const { Cell::new(Code::NONE) };
}

const FIRST: c_int = -200;

/// A label is its code's name in words. Programs print and match these others as they stand.
const LABELS: [(c_int, &str); 14] = [
    (-195, "Local: Broker transport failure"),
    (-193, "Local: Host resolution failure"),
    (-192, "Local: Message timed out"),
    (-191, "Broker: No more messages"),
    (-187, "Local: All broker connections are down"),
    (-186, "Local: Invalid argument or configuration"),
    (-169, "Local: Authentication failure"),
    (-168, "Local: No offset stored"),
    (-152, "Local: Purged in queue"),
    (-151, "Local: Purged in flight"),
    (0, "Success"),
    (3, "Broker: Unknown topic or partition"),
    (10, "Broker: Message size too large"),
    (17, "Broker: Invalid topic"),
];

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Description {
    code: Code,
    name: *const c_char,
    label: *const c_char,
}

// SAFETY: its texts never change, and are never freed.
unsafe impl Send for Description {}
// SAFETY: as above.
unsafe impl Sync for Description {}

/// By code from `FIRST`, with empty entries in the gaps: callers size buffers by its length.
static TABLE: LazyLock<Vec<Description>> = LazyLock::new(|| {
    let mut table = Vec::new();
    for line in include_str!("../include/librdkafka/rdkafka_errors.h").lines() {
        let entry = line.trim().strip_prefix("RD_KAFKA_RESP_ERR_").and_then(|rest| rest.split_once(" = "));
        let Some((name, Ok(code))) = entry.map(|(name, code)| (name, code.trim_end_matches(',').parse()))
        else {
            continue;
        };
        let (origin, words) = name.strip_prefix('_').map_or(("Broker", name), |words| ("Local", words));
        let label = match LABELS.iter().find(|(known, _)| *known == code) {
            Some((_, label)) => c_string(label),
            None => {
                c_string(format!("{origin}: {}{}", &words[..1], words[1..].to_lowercase().replace('_', " ")))
            }
        };
        let is_marker = matches!(name, "_BEGIN" | "_END");
        table.resize((code - FIRST) as usize, Description::default());
        table.push(Description {
            code: Code(code),
            name: c_string(name).into_raw(),
            label: if is_marker { std::ptr::null() } else { label.into_raw() },
        });
    }
    table
});

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_get_err_descs(descriptions: Out<*const Description>, count: Out<usize>) {
    descriptions.set(TABLE.as_ptr());
    count.set(TABLE.len());
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_err2str(code: Code) -> *const c_char {
    code.label().as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_err2name(code: Code) -> *const c_char {
    code.name().as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_last_error() -> Code {
    LAST.get()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_errno2err(errno: c_int) -> Code {
    ERRNOS.iter().find(|pair| pair.1 == errno).map_or(Code::FAIL, |pair| pair.0)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_errno() -> c_int {
    // SAFETY: each thread has an `errno` for life.
    unsafe { libc::__errno_location().read() }
}
