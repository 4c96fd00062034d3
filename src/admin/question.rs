//! What each kind of item says about its request and its reply.

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::fmt;

use super::routes::Routes;
use crate::address::Address;
use crate::error::{Error, ErrorCode, ErrorKind, LinkError};
use crate::wire::Api;
use crate::wire::fields::Fields;
use crate::wire::schema::Part;
use crate::wire::writer::Writer;

pub(super) const LEFT_OUT: LinkError = LinkError::Malformed("it leaves out an item that was asked about");

/// Who can answer.
#[derive(Debug, Clone, Copy)]
#[cfg_attr(not(feature = "groups"), expect(dead_code))]
pub(super) enum Target<'a> {
    Any,
    Controller,
    Broker(i32),
    Leader(&'a Arc<str>, i32),
    #[cfg(feature = "groups")]
    Coordinator(&'a str),
}

/// The items of one request.
pub(super) struct Draft<'a, Q> {
    /// There is at least one.
    pub items: &'a [&'a Q],
    /// For each item, its partition's leader epoch, or -1.
    pub leader_epochs: &'a [i32],
    pub version: u8,
    pub timeout_ms: u32,
    pub options: super::CallOptions,
}

/// Writes a request's body.
pub(super) type Body<'a> = Box<dyn FnOnce(&mut Writer<'_>) + 'a>;

/// One item of a call.
pub(super) trait Question: Sized + Send + Sync + 'static {
    type Answer: Send + Sync;
    type Reply: Reply + Default;

    /// The most that share a request.
    const MAX_ITEMS: usize = 1;
    /// Whether a broker holds the request until a change is made.
    const IS_HELD: bool = false;

    /// Fails if no broker could accept it.
    fn check(&self) -> Result<(), Error> {
        Ok(())
    }

    fn api(&self) -> Api;

    fn target(&self) -> Target<'_>;

    /// Whether the two need separate requests. Brokers refuse most requests that name one thing twice.
    fn conflicts_with(&self, _: &Self) -> bool {
        false
    }

    /// Fails if the newest version that the broker speaks cannot express the items.
    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error>;

    /// Picks its own answer out of the reply to a request in which it was at `index`.
    fn answer(&self, reply: &mut Self::Reply, index: usize) -> Result<Self::Answer, Error>;

    /// Sees each outcome first. `None` means that the question has changed, and is to be asked at once.
    fn review(&mut self, outcome: Result<Self::Answer, Error>) -> Option<Result<Self::Answer, Error>> {
        Some(outcome)
    }

    fn is_retriable(error: &Error) -> bool {
        is_retriable(error)
    }

    /// Adds what the item is about to its final error.
    fn locate(&self, error: Error) -> Error {
        match self.target() {
            Target::Leader(topic, partition) => error.in_partition(topic, partition),
            _ => error,
        }
    }
}

/// What is known of a reply once it has ended.
pub(super) struct Ending<'a> {
    #[cfg_attr(not(feature = "groups"), expect(dead_code))]
    pub fields: &'a Fields,
    pub version: u8,
    pub source: Option<&'a Address>,
    /// What the call's answers may take.
    #[cfg_attr(not(feature = "admin"), expect(dead_code))]
    pub max_bytes: usize,
}

/// What a reply is gathered into as it arrives.
pub(super) trait Reply: Send + Sync {
    /// Takes a part, and returns roughly how many bytes that added.
    fn read(&mut self, _: Part, _: &Fields) -> usize {
        0
    }

    /// The same for a piece of raw bytes.
    fn read_bytes(&mut self, _: &[u8]) -> usize {
        0
    }

    /// How much of what it has counted lives on in the answers.
    fn kept_bytes(&self, counted_bytes: usize) -> usize {
        counted_bytes
    }

    /// An error here is that of every item.
    fn finish(&mut self, _: &Ending<'_>) -> Result<(), Error> {
        Ok(())
    }

    /// Notes the leaders or coordinators that it names.
    fn teach(&self, _: &mut Routes) {}
}

pub(super) fn is_retriable(error: &Error) -> bool {
    match error.kind() {
        ErrorKind::Broker(code) => code.is_retriable(),
        kind => matches!(kind, ErrorKind::NoAnswer | ErrorKind::NoLeader),
    }
}

/// Says what an ACL must allow, if the lack of one is why a request of `api` failed.
pub(super) fn name_permission(error: Error, api: Api) -> Error {
    let ErrorKind::Broker(
        ErrorCode::TOPIC_AUTHORIZATION_FAILED
        | ErrorCode::GROUP_AUTHORIZATION_FAILED
        | ErrorCode::CLUSTER_AUTHORIZATION_FAILED,
    ) = error.kind()
    else {
        return error;
    };
    let operation = match api {
        #[cfg(feature = "groups")]
        Api::CreateTopics => "Create",
        #[cfg(feature = "groups")]
        Api::DeleteTopics => "Delete",
        #[cfg(feature = "groups")]
        Api::CreatePartitions => "Alter",
        #[cfg(feature = "groups")]
        Api::OffsetCommit => "Read",
        #[cfg(feature = "admin")]
        Api::DeleteRecords | Api::DeleteGroups => "Delete",
        #[cfg(feature = "admin")]
        Api::OffsetDelete => "Delete on the group, and Read on the topic",
        #[cfg(feature = "admin")]
        Api::AlterShareGroupOffsets => "Read",
        #[cfg(feature = "admin")]
        Api::DescribeConfigs => "DescribeConfigs",
        #[cfg(feature = "admin")]
        Api::IncrementalAlterConfigs => "AlterConfigs",
        #[cfg(feature = "admin")]
        Api::CreateAcls | Api::DeleteAcls | Api::ElectLeaders | Api::AlterUserScramCredentials => "Alter",
        _ => "Describe",
    };
    error.with_detail(format_args!("this call needs {operation}"))
}

pub(super) fn invalid(detail: impl fmt::Display) -> Error {
    Error::from(ErrorKind::InvalidArgument).with_detail(detail)
}

pub(super) fn too_large(max_bytes: usize) -> Error {
    ErrorKind::BudgetTooSmall { needed_bytes: max_bytes.saturating_mul(8) }.into()
}

pub(super) fn verdict(code: Option<ErrorCode>) -> Result<(), Error> {
    code.map_or(Ok(()), |code| Err(ErrorKind::Broker(code).into()))
}

/// The same from a broker that knows every topic, and may give a reason.
#[cfg(feature = "groups")]
pub(super) fn explained_verdict(code: Option<ErrorCode>, message: &str) -> Result<(), Error> {
    if code == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) {
        return Err(ErrorKind::UnknownTopic.into());
    }
    verdict(code).map_err(|error| if message.is_empty() { error } else { error.with_detail(message) })
}

/// The same for an item that is a partition, which may be missing from a topic that is not.
#[cfg(feature = "groups")]
pub(super) fn partition_verdict(code: Option<ErrorCode>, message: &str) -> Result<(), Error> {
    explained_verdict(code, message).map_err(|error| match error.kind() {
        ErrorKind::UnknownTopic => error.with_detail("or else it has no such partition"),
        _ => error,
    })
}

/// A broker hangs up on a longer string, even where its length is a varint.
#[cfg(feature = "groups")]
pub(super) fn check_length(what: &str, text: &str) -> Result<(), Error> {
    if text.len() > i16::MAX as usize {
        return Err(invalid(format_args!("{what} is too long: the limit is {} bytes", i16::MAX)));
    }
    Ok(())
}
