//! Questions to the cluster. Each blocks its caller on an `Admin` of its own, outside the handle's lock.

mod acls;
mod configs;
mod descriptions;
mod group_list;
mod group_offsets;
mod groups;
mod metadata;
mod offsets;
mod options;
mod partitions;
mod requests;
mod topics;
mod users;

use std::any::Any;
use std::ffi::{c_char, c_int};
use std::fmt::Display;

use pollka::{Admin, Error, Waker};

use crate::code::Code;
use crate::ffi::c_string;
use crate::handle::Handle;
use crate::time::Timeout;

#[derive(Default)]
pub struct Admins {
    /// Kept for its connections.
    idle: Option<Box<Admin>>,
    busy: Vec<(u64, Waker)>,
    calls: u64,
    /// The calls up to this one began with credentials that have been replaced.
    outdated_calls: u64,
    /// The cluster's id and its controller, as last heard.
    identity: Option<(String, Option<i32>)>,
    is_interrupted: bool,
}

impl Admins {
    /// The next call makes a client with the handle's current credentials.
    pub fn forget_idle(&mut self) {
        self.idle = None;
        self.outdated_calls = self.calls;
    }

    pub fn interrupt(&mut self) {
        self.is_interrupted = true;
        self.busy.iter().for_each(|(_, waker)| waker.wake());
    }
}

impl Handle {
    fn ask<T>(&self, question: impl FnOnce(&mut Admin) -> Result<T, Error>) -> Result<T, Error> {
        let mut state = self.lock();
        if state.admins.is_interrupted {
            return Err(pollka::ErrorKind::Interrupted.into());
        }
        let idle = state.admins.idle.take();
        let mut admin = idle.map_or_else(|| Admin::new(state.cx.access.config.clone()).map(Box::new), Ok)?;
        state.cx.access.grant(&mut *admin)?;
        state.admins.calls += 1;
        let call = state.admins.calls;
        state.admins.busy.push((call, admin.waker()));
        drop(state);

        let answer = question(&mut admin);
        admin.set_options(Default::default());
        let mut state = self.lock_to_change();
        state.cx.hear(&mut *admin);
        state.admins.busy.retain(|(other, _)| *other != call);
        state.admins.idle = Some(admin).filter(|_| call > state.admins.outdated_calls);
        answer
    }

    /// The same for a call that has a timeout, and returns only a code.
    fn ask_within<T>(
        &self,
        timeout_ms: c_int,
        question: impl FnOnce(&mut Admin, &mut Timeout) -> Result<T, Error>,
    ) -> Result<T, Code> {
        Ok(self.ask(|admin| question(admin, &mut Timeout::new(timeout_ms)))?)
    }
}

/// A structure for C, followed by what owns the memory that it points to.
#[repr(C)]
struct Answer<T> {
    visible: T,
    owner: Owner,
}

#[derive(Default)]
struct Owner(Vec<Box<dyn Any>>);

impl Owner {
    fn list<T: 'static>(&mut self, mut items: Vec<T>) -> (*mut T, c_int) {
        let list = (items.as_mut_ptr(), items.len() as c_int);
        self.0.push(Box::new(items));
        list
    }

    fn text(&mut self, text: impl Display) -> *mut c_char {
        self.list(c_string(text).into_bytes_with_nul()).0.cast()
    }
}
