//! The admin calls that answer on a queue: the thread that runs each, and what their results have in common.

use std::ffi::{CStr, CString, c_char, c_int};
use std::fmt::Display;
use std::ptr;

use pollka::{Admin, CallId, Results};

use super::options::Options;
use crate::code::Code;
use crate::error::Error;
use crate::event::{Kind, Notice, Taken};
use crate::ffi::{Out, c_string, guard};
use crate::handle::{Handle, spawn};
use crate::partitions::List;
use crate::queue::{BACKGROUND, QueueId, QueueRef};
use crate::time::Timeout;

pub(super) type Fallible<T> = Result<T, Box<Error>>;

/// A request's client, and the time that it has left.
pub(super) struct Asking<'a> {
    admin: &'a mut Admin,
    timeout: Timeout,
    pub options: &'a Options,
}

impl Asking<'_> {
    pub fn one<T: 'static>(&mut self, submit: impl FnOnce(&mut Admin, u32) -> CallId<T>) -> Fallible<T> {
        let call = submit(self.admin, self.timeout.left_ms());
        Ok(self.admin.wait(call)?)
    }

    /// A request in which no item got an answer has failed as a whole.
    pub fn each<T: 'static>(
        &mut self,
        submit: impl FnOnce(&mut Admin, u32) -> CallId<Results<T>>,
    ) -> Fallible<Vec<Fallible<T>>> {
        let results = self.one(submit)?;
        match results.first() {
            Some(Err(first))
                if results.iter().all(|result| result.as_ref().is_err_and(pollka::Error::timed_out)) =>
            {
                Err(first.clone().into())
            }
            _ => Ok(results.into_iter().map(|result| Ok(result?)).collect()),
        }
    }

    /// For the requests that librdkafka makes group by group, so that each of `count` has its own failure.
    pub fn apart<T: 'static>(
        &mut self,
        count: usize,
        submit: impl FnOnce(&mut Admin, u32) -> CallId<Results<T>>,
    ) -> Vec<Fallible<T>> {
        self.each(submit).unwrap_or_else(|error| (0..count).map(|_| Err(error.clone())).collect())
    }

    /// For an item that goes in a call of its own, so that an invalid one fails no other. Only a timeout is the request's.
    pub fn alone<T: 'static>(
        &mut self,
        submit: impl FnOnce(&mut Admin, u32) -> CallId<Results<T>>,
    ) -> Fallible<Fallible<T>> {
        match self.each(submit) {
            Err(error) if error.code == Code::TIMED_OUT => Err(error),
            results => Ok(results.and_then(|mut results| results.pop().ok_or(Code::FAIL)?)),
        }
    }
}

/// The arguments that every request has.
pub(super) struct Request<'a>(pub &'a Handle, pub Option<&'a Options>, pub &'a QueueRef);

impl Request<'_> {
    /// Runs `work` on a thread of its own, unless the handle is to have none, and posts what it returns.
    pub fn run<T: Send + 'static>(
        self,
        kind: Kind,
        work: impl FnOnce(&mut Asking<'_>) -> Fallible<T> + Send + 'static,
    ) {
        let Self(asked, options, &QueueRef { handle, id, .. }) = self;
        let (options, is_own_queue) = (options.cloned().unwrap_or_default(), ptr::eq(asked, handle));
        let opaque = options.opaque;
        let failure = move |code, why: &dyn Display| Notice { opaque, ..Notice::new(kind, code, why) };
        let run = move || {
            let timeout = Timeout::new(options.timeout_ms(&handle.conf));
            let result = handle.ask(|admin| {
                let mut call = options.call;
                // A program that alters offsets is given each partition's error code, to act on itself.
                call.reports_refusals = kind == Kind::AlterConsumerGroupOffsets;
                admin.set_options(call);
                Ok(work(&mut Asking { admin, timeout, options: &options }))
            });
            handle.answer(
                id,
                match result.unwrap_or_else(|error| Err(error.into())) {
                    Ok(result) => Notice { result: Some(Box::new(result)), ..failure(Code::NONE, &"") },
                    Err(error) => failure(error.code, &error.reason.to_string_lossy()),
                },
            );
        };
        guard(|| {
            if !is_own_queue {
                // It would be carried out on the other handle's cluster.
                handle.answer(
                    id,
                    failure(Code::NOT_IMPLEMENTED, &"pollka cannot answer on another handle's queue"),
                );
            } else if !handle.has_io_thread {
                run();
            } else if let Err(error) = spawn(handle, c"pollka-admin", run) {
                handle.answer(id, failure(Code::CRIT_SYS_RESOURCE, &error));
            }
        });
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

/// C reads this as an array of pointers.
#[derive(Clone)]
pub(super) struct Items<T>(Box<[Box<T>]>);

impl<T> Items<T> {
    pub fn give(&self, count: Out<usize>) -> *const Box<T> {
        count.set(self.0.len());
        self.0.as_ptr()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn get(&self, index: usize) -> Option<&T> {
        self.0.get(index).map(Box::as_ref)
    }
}

impl<T> Default for Items<T> {
    fn default() -> Self {
        Self(Box::default())
    }
}

impl<T> FromIterator<T> for Items<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(items.into_iter().map(Box::new).collect())
    }
}

/// The items of a result. One that has failed has none.
pub(super) fn items<T: 'static>(taken: &Taken, count: Out<usize>) -> *const Box<T> {
    match taken.result::<Items<T>>() {
        Some(items) => items.give(count),
        None => none(count),
    }
}

pub(super) fn none<T>(count: Out<usize>) -> *const T {
    count.set(0);
    ptr::null()
}

/// How a request went for one topic, group, user or ACL.
#[derive(Clone, Default)]
pub(super) struct Verdict {
    pub name: CString,
    pub error: Option<Box<Error>>,
    pub partitions: Option<List>,
}

impl Verdict {
    pub fn new<T>(name: &str, result: &Fallible<T>) -> Self {
        Self { name: c_string(name), error: result.as_ref().err().cloned(), partitions: None }
    }

    pub fn code(&self) -> Code {
        self.error.as_ref().map_or(Code::NONE, |error| error.code)
    }

    pub fn reason(&self) -> *const c_char {
        self.error.as_ref().map_or(ptr::null(), |error| error.reason.as_ptr())
    }
}

pub(super) fn code_of<T>(result: &Fallible<T>) -> Code {
    result.as_ref().map_or_else(|error| error.code, |_| Code::NONE)
}

/// The name of a value of one of the header's enumerations.
pub(super) fn name_in(names: &[&'static CStr], value: c_int) -> *const c_char {
    usize::try_from(value).ok().and_then(|index| names.get(index)).unwrap_or(&c"UNSUPPORTED").as_ptr()
}

pub(super) fn invalid(why: impl Display) -> Box<Error> {
    Error::new(Code::INVALID_ARG, why)
}

/// The partitions of a list as the client takes them. librdkafka refuses an empty list, and a partition named twice.
/// Bindings show its words for these to their users, who match them.
pub(super) fn partitions_of(list: &List) -> Fallible<Vec<(&str, i32)>> {
    let partitions: Vec<_> = list.iter().map(|element| (element.topic_name(), element.partition)).collect();
    match std::collections::BTreeSet::from_iter(&partitions).len() {
        0 => Err(invalid("Non-empty topic partition list must be present")),
        distinct if distinct < partitions.len() => Err(invalid("Duplicate partitions not allowed")),
        _ => Ok(partitions),
    }
}
