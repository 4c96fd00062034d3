//! Interceptors: chains of the application's callbacks, on a configuration and on a handle. Their results are ignored,
//! except that of setting a property.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::{self, NonNull};
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::code::Code;
use crate::conf::Conf;
use crate::ffi::{Buffer, Opaque, Text};
use crate::handle::Handle;
use crate::message::{Body, Message};
use crate::partitions::List;
use crate::wire::{OnRequest, OnResponse, OnState};

const UNKNOWN_PROPERTY: c_int = -2;

type OnSet = unsafe extern "C" fn(*mut Conf, *const c_char, *const c_char, Buffer, usize, Opaque) -> c_int;
type OnDup = unsafe extern "C" fn(*mut Conf, *const Conf, usize, *const Text, Opaque) -> Code;
type OnConfDestroy = unsafe extern "C" fn(Opaque) -> Code;
type OnNew = unsafe extern "C" fn(*const Handle, *const Conf, Opaque, *mut c_char, usize) -> Code;
type OnDestroy = unsafe extern "C" fn(*const Handle, Opaque) -> Code;
type OnMessage = unsafe extern "C" fn(*const Handle, NonNull<Body>, Opaque) -> Code;
type OnCommit = unsafe extern "C" fn(*const Handle, *const List, Code, Opaque) -> Code;
type OnThread = unsafe extern "C" fn(*const Handle, c_int, *const c_char, Opaque) -> Code;

#[derive(Clone)]
pub struct Chain<F>(Vec<(String, F, Opaque)>);

impl<F> Default for Chain<F> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<F: Copy> Chain<F> {
    fn add(&mut self, name: Text, call: F, opaque: Opaque) -> Code {
        if self.0.iter().any(|(known, ..)| *known == name.text()) {
            return Code::CONFLICT;
        }
        self.0.push((name.text().into(), call, opaque));
        Code::NONE
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn each(&self, mut run: impl FnMut(F, Opaque) -> Code) {
        self.0.iter().for_each(|&(_, call, opaque)| _ = run(call, opaque));
    }
}

impl Chain<OnMessage> {
    #[inline]
    pub fn show(&self, handle: &Handle, message: &Message) {
        // SAFETY: the application gave the callback for these arguments, and the message outlives it.
        self.each(|call, opaque| unsafe { call(handle, message.lend(), opaque) });
    }
}

impl Chain<OnCommit> {
    pub fn show(&self, handle: &Handle, offsets: &List, code: Code) {
        // SAFETY: the application gave the callback for these arguments.
        self.each(|call, opaque| unsafe { call(handle, offsets, code, opaque) });
    }
}

impl Chain<OnThread> {
    pub fn show(&self, handle: &Handle, kind: c_int, name: &CStr) {
        // SAFETY: the application gave the callback for these arguments.
        self.each(|call, opaque| unsafe { call(handle, kind, name.as_ptr(), opaque) });
    }
}

#[derive(Clone, Default)]
pub struct OfConf {
    set: Chain<OnSet>,
    dup: Chain<OnDup>,
    destroy: Chain<OnConfDestroy>,
    new: Chain<OnNew>,
    /// The properties that an interceptor has taken, which a copy is given again.
    taken: Vec<(CString, Option<CString>)>,
}

impl Conf {
    /// The result of the first interceptor that knows the property.
    pub fn intercept_set(
        &mut self,
        name: &CStr,
        value: Option<&CStr>,
        reason: Buffer,
        size: usize,
    ) -> Option<c_int> {
        // An interceptor may add others.
        let result = self.interceptors.set.0.clone().into_iter().find_map(|(_, call, opaque)| {
            // SAFETY: the application gave the callback for these arguments.
            let result = unsafe {
                call(self, name.as_ptr(), value.map_or(ptr::null(), CStr::as_ptr), reason, size, opaque)
            };
            (result != UNKNOWN_PROPERTY).then_some(result)
        });
        self.interceptors.taken.extend((result == Some(0)).then(|| (name.into(), value.map(CString::from))));
        result
    }

    /// A copy has only the interceptors that this one's add to it. It lacks the properties that start with a `filter`.
    pub fn copy_without(&self, filters: &[Text]) -> Box<Self> {
        let is_kept = |name: &str| !filters.iter().any(|filter| name.starts_with(&*filter.text()));
        let mut copy = Box::new(self.clone());
        copy.interceptors = OfConf::default();
        copy.retain_properties(is_kept);
        // SAFETY: the application gave the callback for these arguments.
        self.interceptors
            .dup
            .each(|call, opaque| unsafe { call(&mut *copy, self, filters.len(), filters.as_ptr(), opaque) });
        // They were loaded once, so they can be again.
        _ = copy.load_plugins();
        for (name, value) in
            self.interceptors.taken.iter().filter(|(name, _)| is_kept(&name.to_string_lossy()))
        {
            copy.intercept_set(name, value.as_deref(), Buffer::NULL, 0);
        }
        copy
    }

    pub fn intercept_destroy(&self) {
        // SAFETY: the application gave the callback for this argument.
        self.interceptors.destroy.each(|call, opaque| unsafe { call(opaque) });
    }
}

#[derive(Default)]
pub struct Chains {
    destroy: Chain<OnDestroy>,
    pub send: Chain<OnMessage>,
    pub acknowledgement: Chain<OnMessage>,
    pub consume: Chain<OnMessage>,
    pub commit: Chain<OnCommit>,
    pub thread_start: Chain<OnThread>,
    pub thread_exit: Chain<OnThread>,
    pub request: Chain<OnRequest>,
    pub response: Chain<OnResponse>,
    pub state: Chain<OnState>,
}

/// They are added while the handle is being made, and read with no lock afterwards.
#[derive(Default)]
pub struct OfHandle {
    adding: Mutex<Chains>,
    fixed: OnceLock<Chains>,
}

impl Handle {
    /// The first call ends the adding.
    #[inline]
    pub fn chains(&self) -> &Chains {
        let OfHandle { adding, fixed } = &self.interceptors;
        fixed.get_or_init(|| std::mem::take(&mut adding.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    pub fn intercept_new(&self) {
        let reason = &mut [0; 512];
        // SAFETY: the application gave the callback for these arguments.
        self.conf.interceptors.new.each(|call, opaque| unsafe {
            call(self, &self.conf, opaque, reason.as_mut_ptr(), reason.len())
        });
    }

    pub fn intercept_destroy(&self) {
        // SAFETY: the application gave the callback for these arguments.
        self.chains().destroy.each(|call, opaque| unsafe { call(self, opaque) });
    }
}

macro_rules! adders {
    (conf { $($conf_adder:ident $conf_chain:ident $conf_type:ty;)* } handle { $($adder:ident $chain:ident $type:ty;)* }) => {
        $(#[unsafe(no_mangle)]
        extern "C" fn $conf_adder(conf: &mut Conf, name: Text, call: $conf_type, opaque: Opaque) -> Code {
            conf.interceptors.$conf_chain.add(name, call, opaque)
        })*

        $(#[unsafe(no_mangle)]
        extern "C" fn $adder(handle: &Handle, name: Text, call: $type, opaque: Opaque) -> Code {
            match (handle.interceptors.fixed.get(), handle.interceptors.adding.lock()) {
                (None, Ok(mut chains)) => chains.$chain.add(name, call, opaque),
                _ => Code::STATE,
            }
        })*

    };
}

adders! {
    conf {
        rd_kafka_conf_interceptor_add_on_conf_set set OnSet;
        rd_kafka_conf_interceptor_add_on_conf_dup dup OnDup;
        rd_kafka_conf_interceptor_add_on_conf_destroy destroy OnConfDestroy;
        rd_kafka_conf_interceptor_add_on_new new OnNew;
    }
    handle {
        rd_kafka_interceptor_add_on_destroy destroy OnDestroy;
        rd_kafka_interceptor_add_on_send send OnMessage;
        rd_kafka_interceptor_add_on_acknowledgement acknowledgement OnMessage;
        rd_kafka_interceptor_add_on_consume consume OnMessage;
        rd_kafka_interceptor_add_on_commit commit OnCommit;
        rd_kafka_interceptor_add_on_thread_start thread_start OnThread;
        rd_kafka_interceptor_add_on_thread_exit thread_exit OnThread;
        rd_kafka_interceptor_add_on_request_sent request OnRequest;
        rd_kafka_interceptor_add_on_response_received response OnResponse;
        rd_kafka_interceptor_add_on_broker_state_change state OnState;
    }
}
