//! An application's own name lookup.

use std::net::SocketAddr;
use std::sync::Arc;
use std::vec::Vec;
use std::{fmt, io};

use super::Config;

type Resolve = dyn Fn(&str, u16) -> io::Result<Vec<SocketAddr>> + Send + Sync;

/// An application's own name lookup.
#[derive(Clone)]
pub(crate) struct Resolver(pub Arc<Resolve>);

impl fmt::Debug for Resolver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Resolver")
    }
}

impl Config {
    /// Replaces name lookup with `resolve(host, port)`, which `poll` calls inline for every connection.
    ///
    /// By default each name that is not an IP address is looked up on a short-lived thread.
    #[must_use]
    pub fn resolver(
        mut self,
        resolve: impl Fn(&str, u16) -> io::Result<Vec<SocketAddr>> + Send + Sync + 'static,
    ) -> Self {
        self.resolver = Some(Resolver(Arc::new(resolve)));
        self
    }
}
