//! What can go wrong in a transaction.

use super::{Error, ErrorKind};

/// A failure that concerns a producer's transaction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TransactionError {
    /// A record or an offset of the transaction has failed. Abort it, and do its work again.
    #[error("the transaction has failed, and must be aborted")]
    Failed,
    /// The transaction was aborted, or had failed, before this was done.
    #[error("the transaction was aborted")]
    Aborted,
    /// The coordinator has given the id a newer epoch. Before Kafka 4, a transaction that timed out looks the same.
    #[error("another producer has taken over this transactional.id")]
    Fenced,
    /// A commit got no answer, and the producer was fenced or refused before it could ask again.
    #[error("it is not known whether the transaction was committed")]
    OutcomeUnknown,
    /// The call does not fit the state of the transaction. Nothing has changed.
    #[error("the call is out of order")]
    OutOfOrder,
}

impl From<TransactionError> for Error {
    fn from(error: TransactionError) -> Self {
        ErrorKind::Transaction(error).into()
    }
}
