//! The background queue, and the thread that serves it. Requests for tokens can be sent there.

use std::sync::atomic::Ordering;

use crate::code::Code;
use crate::error::Error;
use crate::event::{Event, Kind, Taken};
use crate::ffi::guard;
use crate::handle::{Handle, spawn};
use crate::poll;
use crate::queue::{BACKGROUND, QueueRef, SASL};

impl Handle {
    fn start_background(&'static self) -> Result<(), Code> {
        if !self.has_io_thread || self.has_background_thread.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        let serve = move || {
            // A callback that tries again would keep the handle from being destroyed.
            while !self.lock().is_stopping() {
                if let Some(event) = self.take(BACKGROUND, true, &mut poll::start(-1)) {
                    self.serve_in_background(event);
                }
            }
        };
        spawn(self, c"pollka-bg", serve).map_err(|_| {
            self.has_background_thread.store(false, Ordering::Relaxed);
            Code::CRIT_SYS_RESOURCE
        })
    }

    pub fn serve_in_background(&self, event: Event) {
        match self.conf.callbacks.background.filter(|_| !self.conf.is_for_callback(&event)) {
            // SAFETY: the application gave the callback for these arguments, and it takes the event.
            Some(call) => unsafe { call(self, Taken::new(event), self.conf.opaque) },
            None => drop(self.dispatch(event)),
        }
    }

    pub fn has_sasl_queue(&self) -> bool {
        self.conf.read("enable_sasl_queue") && self.uses_tokens() && self.conf.wants(Kind::TokenRefresh)
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_queue_get_background(handle: &'static Handle) -> Option<Box<QueueRef>> {
    guard(|| handle.start_background().ok().and_then(|()| QueueRef::to(handle, BACKGROUND)))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_queue_get_sasl(handle: &'static Handle) -> Option<Box<QueueRef>> {
    guard(|| handle.has_sasl_queue().then(|| QueueRef::to(handle, SASL))?)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_sasl_background_callbacks_enable(handle: &'static Handle) -> Option<Box<Error>> {
    Error::guard(|| match (handle.has_sasl_queue(), handle.has_io_thread) {
        (false, _) => Code::NOT_CONFIGURED,
        (true, false) => Code::NOT_IMPLEMENTED,
        (true, true) => Code::of(
            handle
                .start_background()
                .map(|()| handle.lock_to_change().cx.queues.forward(SASL, Some(BACKGROUND))),
        ),
    })
}
