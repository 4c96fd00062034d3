//! `rd_kafka_error_t`: a code with its reason, which the newer calls return.

use std::ffi::{CString, c_char, c_int};
use std::fmt::Display;

use crate::code::Code;
use crate::ffi::{Text, c_string, guard};

#[derive(Clone)]
pub struct Error {
    pub code: Code,
    pub reason: CString,
    pub is_fatal: bool,
    pub requires_abort: bool,
}

impl Error {
    pub fn new(code: Code, reason: impl Display) -> Box<Self> {
        Box::new(Self {
            code,
            reason: c_string(reason),
            is_fatal: code == Code::FATAL,
            requires_abort: false,
        })
    }

    /// Runs the body of such a call. NULL is success, so a panic must not become that.
    pub fn guard_result(call: impl FnOnce() -> Result<(), Box<Self>>) -> Option<Box<Self>> {
        guard(|| Some(call())).map_or_else(|| Some(Code::FATAL.into()), Result::err)
    }

    /// The same for one that has only a code to give.
    pub fn guard(call: impl FnOnce() -> Code) -> Option<Box<Self>> {
        Some(guard(call)).filter(|&code| code != Code::NONE).map(Code::into)
    }
}

impl From<pollka::Error> for Box<Error> {
    fn from(error: pollka::Error) -> Self {
        Error::new(if error.timed_out() { Code::TIMED_OUT } else { Code::from(&error) }, error)
    }
}

impl From<Code> for Box<Error> {
    fn from(code: Code) -> Self {
        Error::new(code, code.label().to_string_lossy())
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_error_code(error: Option<&Error>) -> Code {
    error.map_or(Code::NONE, |error| error.code)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_error_name(error: Option<&Error>) -> *const c_char {
    error.map_or(c"", |error| error.code.name()).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_error_string(error: Option<&Error>) -> *const c_char {
    error.map_or(c"", |error| &error.reason).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_error_is_fatal(error: Option<&Error>) -> c_int {
    error.is_some_and(|error| error.is_fatal).into()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_error_is_retriable(error: Option<&Error>) -> c_int {
    matches!(rd_kafka_error_code(error), Code::TIMED_OUT | Code::QUEUE_FULL).into()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_error_txn_requires_abort(error: Option<&Error>) -> c_int {
    error.is_some_and(|error| error.requires_abort).into()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_error_destroy(_: Option<Box<Error>>) {}

/// The body of `rd_kafka_error_new`, whose C part formats the reason.
#[unsafe(no_mangle)]
extern "C" fn pollka_error_new(code: Code, reason: Text) -> Box<Error> {
    if reason.text().is_empty() { code.into() } else { Error::new(code, reason.text()) }
}
