//! The calls of a transactional producer. Its handle has one client, since a second would fence the first.

use std::ffi::c_int;

use pollka::{ErrorKind, Producer, TransactionError};

use crate::code::Code;
use crate::consumer::GroupMetadata;
use crate::error::Error;
use crate::handle::{Handle, State};
use crate::partitions::List;
use crate::poll;
use crate::time::Timeout;

type Step = fn(&mut Producer) -> Result<(), pollka::Error>;

impl State {
    /// Runs a call on the client, and says what its error asks of the application.
    fn transact<T>(
        &mut self,
        call: impl FnOnce(&mut Producer) -> Result<T, pollka::Error>,
    ) -> Result<T, Box<Error>> {
        if self.cx.handle.is_consumer {
            return Err(Error::new(Code::INVALID_ARG, "transactions are a producer's"));
        }
        if !self.producer.is_transactional {
            return Err(Error::new(Code::NOT_CONFIGURED, "transactions need transactional.id"));
        }
        if let Some(fatal) = &self.cx.fatal {
            return Err(fatal.clone());
        }
        call(&mut self.producer.senders[0].client).map_err(|cause| {
            let mut error = Error::new(Code::from(&cause), &cause);
            error.requires_abort = cause.is_abortable();
            error.is_fatal =
                !error.requires_abort && cause.kind() != ErrorKind::Transaction(TransactionError::OutOfOrder);
            // The client could take its id back, and so fence the producer that has replaced it.
            if error.is_fatal {
                self.cx.raise_fatal(&error);
            }
            error
        })
    }
}

impl Handle {
    /// Starts `step`, serves the reports, and waits for the result. After a timeout the same call goes on waiting.
    fn finish(&self, step: Step, timeout_ms: c_int) -> Option<Box<Error>> {
        let longest_ms = self.conf.read::<c_int>("transaction.timeout.ms").saturating_mul(2);
        let timeout = &mut poll::start(if timeout_ms < 0 { longest_ms } else { timeout_ms });
        Error::guard_result(|| {
            let had_transaction = self.lock_to_change().transact(|client| {
                let had_transaction = client.is_in_transaction();
                step(client).map(|()| had_transaction)
            })?;
            if had_transaction && self.flush(timeout) != Code::NONE {
                return Err(self.obstacle());
            }
            self.await_result(timeout)
        })
    }

    fn await_result(&self, timeout: &mut Timeout) -> Result<(), Box<Error>> {
        let mut state = self.lock();
        while state.transact(|client| client.take_transaction_result().transpose())?.is_none() {
            state = state.wait(timeout).ok_or_else(|| self.obstacle())?;
        }
        Ok(())
    }

    fn obstacle(&self) -> Box<Error> {
        match self.lock().producer.clients().find_map(|client| client.obstacle()) {
            Some(cause) => Error::new(Code::TIMED_OUT, cause.after_timeout()),
            None => Code::TIMED_OUT.into(),
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_init_transactions(handle: &Handle, timeout_ms: c_int) -> Option<Box<Error>> {
    Error::guard_result(|| {
        if *handle.lock().producer.has_taken_id.get_or_insert(false) {
            return Err(Error::new(Code::STATE, "transactions have already been initialized"));
        }
        handle.finish(Producer::start_init_transactions, timeout_ms).map_or(Ok(()), Err)?;
        handle.lock().producer.has_taken_id = Some(true);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_begin_transaction(handle: &Handle) -> Option<Box<Error>> {
    Error::guard_result(|| {
        let mut state = handle.lock_to_change();
        match state.producer.has_taken_id {
            _ if !state.producer.is_transactional || state.cx.fatal.is_some() => {}
            None => return Err(Error::new(Code::STATE, "call rd_kafka_init_transactions first")),
            Some(false) => {
                return Err(Error::new(Code::CONFLICT, "rd_kafka_init_transactions has yet to succeed"));
            }
            Some(true) => {}
        }
        state.transact(Producer::begin_transaction)
    })
}

/// The offsets go out with the commit, which fails if the group refuses them.
#[unsafe(no_mangle)]
extern "C" fn rd_kafka_send_offsets_to_transaction(
    handle: &Handle,
    offsets: Option<&List>,
    group: Option<&GroupMetadata>,
    _timeout_ms: c_int,
) -> Option<Box<Error>> {
    Error::guard_result(|| {
        let (offsets, group) = offsets.zip(group).ok_or(Code::INVALID_ARG)?;
        handle.lock_to_change().transact(|client| {
            offsets.iter().filter(|element| element.offset >= 0).try_for_each(|element| {
                let metadata = String::from_utf8_lossy(element.metadata());
                let sent = client.send_offset(
                    group.borrow(),
                    &element.topic(),
                    element.partition,
                    element.offset,
                    &metadata,
                );
                // An offset that is refused fails the transaction, and the commit's error says that.
                sent.map_err(|error| match error.kind() {
                    ErrorKind::InvalidArgument | ErrorKind::TableFull { .. } => {
                        client.start_commit().err().unwrap_or(error)
                    }
                    _ => error,
                })
            })
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_commit_transaction(handle: &Handle, timeout_ms: c_int) -> Option<Box<Error>> {
    handle.finish(Producer::start_commit, timeout_ms)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_abort_transaction(handle: &Handle, timeout_ms: c_int) -> Option<Box<Error>> {
    handle.finish(Producer::start_abort, timeout_ms)
}
