//! The calls that the clients pass on to their cores as they are.
//!
//! They do not dereference mutably, because `drive` would go round their sockets, and `produce` round a spool.

use super::{Consumer, Producer};
#[cfg(feature = "groups")]
use crate::consumer::Rebalance;
use crate::consumer::{Batch, Offset};
use crate::error::Error;
use crate::record::Topic;
use crate::status::Event;

macro_rules! delegate {
    ($client:ident: $($(#[$attribute:meta])* fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        impl $client {$(
            $(#[$attribute])*
            ///
            #[doc = concat!("See the [core's](crate::core::", stringify!($client), "::", stringify!($name), ").")]
            #[inline]
            pub fn $name(&mut self, $($argument: $type),*) $(-> $result)? {
                self.core.$name($($argument),*)
            }
        )*}
    };
}

delegate! { Producer:
    /// A handle to the topic called `name`, which need not exist yet.
    fn topic(name: &str) -> Result<Topic, Error>;
    /// Takes the oldest event.
    fn next_event() -> Option<Event>;
    /// Takes the result of a probe that has ended.
    fn take_probe() -> Option<Result<u32, Error>>;
    /// Adds to the bootstrap list.
    fn add_brokers(list: &str) -> Result<usize, Error>;
    /// Has the next `poll` send what is queued.
    fn end_linger();
    /// Fails every record that is not in flight.
    fn purge_waiting();
    /// Stops sending.
    fn pause_sending();
    /// Ends a pause.
    fn resume_sending();
    /// Limits the bytes that are sent from now on.
    fn set_send_allowance(bytes: Option<u64>);
    /// Limits the rate of sending.
    fn set_max_send_bytes_per_s(bytes_per_s: u32);
    /// Lets records carry timestamps from before 1970.
    fn allow_negative_timestamps();
    /// Goes on without idempotence where there can be none.
    fn make_idempotence_optional();
    /// Replaces `sasl.oauthbearer.extensions`.
    #[cfg(feature = "sasl")]
    fn set_oauth_extensions(list: &str) -> Result<(), Error>;
}

delegate! { Consumer:
    /// Starts reading a partition at `offset`. It does no I/O.
    fn assign(topic: &str, partition: i32, offset: Offset) -> Result<(), Error>;
    /// Stops reading a partition. Nothing more of it is delivered.
    fn unassign(topic: &str, partition: i32) -> Result<(), Error>;
    /// Moves the position. Nothing from the old one is delivered after this call.
    fn seek(topic: &str, partition: i32, offset: Offset) -> Result<(), Error>;
    /// Stops delivering and fetching a partition, and keeps its position.
    fn pause(topic: &str, partition: i32) -> Result<(), Error>;
    /// Goes on from the position, after `pause` or an error that paused the partition.
    fn resume(topic: &str, partition: i32) -> Result<(), Error>;
    /// Takes the next batch that has arrived. It does no I/O.
    fn next_batch() -> Result<Option<Batch>, Error>;
    /// Takes the oldest event.
    fn next_event() -> Option<Event>;
    /// Takes the result of the probe once it has ended.
    fn take_probe() -> Option<Result<u32, Error>>;
    /// Adds to the bootstrap list, and returns how many addresses `list` has.
    fn add_brokers(list: &str) -> Result<usize, Error>;
    /// Replaces `sasl.oauthbearer.extensions`, for the logins to come.
    #[cfg(feature = "sasl")]
    fn set_oauth_extensions(list: &str) -> Result<(), Error>;
}

#[cfg(feature = "groups")]
delegate! { Consumer:
    /// Joins the group, and reads its share of `topics`. A name that starts with `^` is a regular expression.
    fn subscribe(topics: &[impl AsRef<str>]) -> Result<(), Error>;
    /// Gives up every partition, with the usual chance to commit, and leaves the group.
    fn unsubscribe() -> Result<(), Error>;
    /// Starts to close, without waiting.
    fn begin_close();
    /// Delivers a member's batches whole, for an application that does I/O while it works through one.
    fn deliver_whole_batches();
    /// Ends every round of a classic group with an assignment, even one that adds no partition.
    fn announce_every_round();
    /// Takes the next change in the assignment.
    fn next_rebalance() -> Option<Rebalance>;
    /// Lets a revoke go ahead without taking a batch.
    fn finish_rebalance() -> Result<(), Error>;
    /// Starts to commit every position. It does no I/O.
    fn request_commit() -> Result<(), Error>;
    /// Starts to commit `offset`, that of the next record to process, for one assigned partition.
    fn request_commit_of(topic: &str, partition: i32, offset: i64) -> Result<(), Error>;
    /// The first commit that has failed for good since the last call.
    fn take_commit_error() -> Option<Error>;
    /// Sets a text to store with a partition's commits, for as long as it is assigned.
    fn set_commit_metadata(topic: &str, partition: i32, text: &str) -> Result<(), Error>;
}

#[cfg(feature = "transactions")]
delegate! {
    Producer:
    /// Starts to take over the `transactional.id`, without waiting.
    fn start_init_transactions() -> Result<(), Error>;
    /// Opens a transaction. It does no I/O.
    fn begin_transaction() -> Result<(), Error>;
    /// Starts to commit, without waiting.
    fn start_commit() -> Result<(), Error>;
    /// Starts to abort, without waiting.
    fn start_abort() -> Result<(), Error>;
    /// Takes the result of one of those three. `poll` returns when there is one.
    fn take_transaction_result() -> Option<Result<(), Error>>;
}

#[cfg(feature = "transactions")]
delegate! {
    Consumer:
    /// Moves every assigned partition back to the group's committed offset.
    fn rewind() -> Result<(), Error>;
}
