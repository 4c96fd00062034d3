//! TLS, by rustls.

#[cfg(feature = "sasl")]
mod crypto;
mod identity;
mod resumption;
mod session;
mod settings;
mod verifier;

#[cfg(feature = "sasl")]
pub(super) use self::crypto::Ring;
pub(super) use self::session::Session;
pub(super) use self::settings::Tls;
