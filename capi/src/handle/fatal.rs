//! Fatal errors. Only a bug ends a handle, or the end of its transactions, or a test.

use super::{Context, Handle};
use crate::code::Code;
use crate::error::Error;
use crate::ffi::{Buffer, Text, guard};

impl Context {
    /// False if there has been one before, which then stands.
    pub fn raise_fatal(&mut self, error: &Error) -> bool {
        if self.fatal.is_some() {
            return false;
        }
        self.fatal = Some(Box::new(Error { is_fatal: true, ..error.clone() }));
        self.raise(Code::FATAL, error.reason.to_string_lossy());
        true
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_fatal_error(handle: &Handle, reason: Buffer, size: usize) -> Code {
    if handle.state.is_poisoned() {
        reason.write(size, "pollka has panicked, and this handle can only be destroyed");
        return Code::FATAL;
    }
    guard(|| {
        let Some(error) = handle.lock().cx.fatal.clone() else { return Code::NONE };
        reason.write(size, error.reason.to_string_lossy());
        error.code
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_test_fatal_error(handle: &Handle, code: Code, reason: Text) -> Code {
    guard(|| {
        let mut state = handle.lock_to_change();
        if !state.cx.raise_fatal(&Error::new(code, format_args!("test_fatal_error: {}", reason.text()))) {
            return Code::PREV_IN_PROGRESS;
        }
        state.producer.clients().for_each(|client| client.purge_waiting());
        state.refill();
        Code::NONE
    })
}
