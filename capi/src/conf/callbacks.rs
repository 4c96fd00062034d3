//! The application's callbacks.

use std::ffi::{c_char, c_int};

use super::Conf;
use crate::code::Code;
use crate::event::{Kind, Taken};
use crate::ffi::Opaque;
use crate::handle::Handle;
use crate::message::Body;
use crate::partitions::List;
use crate::topic::Topic;

pub type OnLog = unsafe extern "C" fn(*const Handle, c_int, *const c_char, *const c_char);
pub type OnMessage = unsafe extern "C" fn(*mut Body, Opaque);
pub type OnCommit = unsafe extern "C" fn(*const Handle, Code, *mut List, Opaque);
/// The topic, the key and its length, the number of partitions, and the topic's and message's opaques.
pub type Choose = unsafe extern "C" fn(*const Topic, *const u8, usize, i32, Opaque, Opaque) -> i32;

pub type Resolve = unsafe extern "C" fn(
    *const c_char,
    *const c_char,
    *const libc::addrinfo,
    *mut *mut libc::addrinfo,
    Opaque,
) -> c_int;
/// The broker and its id, OpenSSL's verdict, the depth, the certificate and its size, and a buffer for the reason.
pub type Verify = unsafe extern "C" fn(
    *const Handle,
    *const c_char,
    i32,
    &mut c_int,
    c_int,
    *const u8,
    usize,
    *mut u8,
    usize,
    Opaque,
) -> c_int;

macro_rules! callbacks {
    ($($setter:ident $field:ident: $type:ty;)*) => {
        #[derive(Clone)]
        pub struct Callbacks {
            $(pub $field: Option<$type>,)*
        }

        impl Default for Callbacks {
            fn default() -> Self {
                Self { log: Some(crate::logging::PRINT), ..Self { $($field: None,)* } }
            }
        }

        $(#[unsafe(no_mangle)]
        extern "C" fn $setter(conf: &mut Conf, callback: Option<$type>) {
            conf.callbacks.$field = callback;
        })*
    };
}

callbacks! {
    rd_kafka_conf_set_dr_msg_cb report: unsafe extern "C" fn(*const Handle, *const Body, Opaque);
    rd_kafka_conf_set_dr_cb bare_report: unsafe extern "C" fn(*const Handle, *mut u8, usize, Code, Opaque, Opaque);
    rd_kafka_conf_set_consume_cb consume: OnMessage;
    rd_kafka_conf_set_rebalance_cb rebalance: OnCommit;
    rd_kafka_conf_set_offset_commit_cb commit: OnCommit;
    rd_kafka_conf_set_error_cb error: unsafe extern "C" fn(*const Handle, Code, *const c_char, Opaque);
    rd_kafka_conf_set_throttle_cb throttle: unsafe extern "C" fn(*const Handle, *const c_char, i32, c_int, Opaque);
    rd_kafka_conf_set_log_cb log: OnLog;
    rd_kafka_conf_set_stats_cb stats: unsafe extern "C" fn(*const Handle, *mut c_char, usize, Opaque) -> c_int;
    rd_kafka_conf_set_oauthbearer_token_refresh_cb token_refresh: unsafe extern "C" fn(*const Handle, *const c_char, Opaque);
    rd_kafka_conf_set_background_event_cb background: unsafe extern "C" fn(*const Handle, Box<Taken>, Opaque);
    // It is for offset files, which pollka never opens.
    rd_kafka_conf_set_open_cb _open: unsafe extern "C" fn();
    rd_kafka_conf_set_socket_cb socket: unsafe extern "C" fn(c_int, c_int, c_int, Opaque) -> c_int;
    rd_kafka_conf_set_connect_cb connect: unsafe extern "C" fn(c_int, *const libc::sockaddr, c_int, *const c_char, Opaque) -> c_int;
    rd_kafka_conf_set_closesocket_cb close_socket: unsafe extern "C" fn(c_int, Opaque) -> c_int;
    rd_kafka_conf_set_resolve_cb resolve: Resolve;
}

impl Callbacks {
    pub fn has(&self, kind: Kind) -> bool {
        match kind {
            Kind::Report => self.report.is_some() || self.bare_report.is_some(),
            Kind::Error => self.error.is_some(),
            Kind::Rebalance => self.rebalance.is_some(),
            Kind::Commit => self.commit.is_some(),
            Kind::Stats => self.stats.is_some(),
            Kind::TokenRefresh => self.token_refresh.is_some(),
            Kind::Throttle => self.throttle.is_some(),
            _ => false,
        }
    }
}
