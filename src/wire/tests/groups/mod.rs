//! The messages of groups and of administration.

mod consumer_protocol;
mod replies;
mod requests;
mod share;
#[cfg(feature = "transactions")]
mod transactions;

use bytes::Bytes;

pub use self::replies::fill_reply;
pub use self::requests::check_request;
use super::{TOPICS, Topic};
use crate::wire::writer;

const BLOB: Bytes = Bytes::from_static(&[5; 200]);

fn partitions() -> impl Iterator<Item = (writer::TopicName<'static>, i32)> + Clone {
    let each = |t: Topic| {
        t.partitions.iter().map(move |&index| (writer::TopicName { name: t.name, id: t.id }, index))
    };
    TOPICS.into_iter().flat_map(each)
}
