//! The application's callbacks for sockets, name lookup and certificates, as pollka's hooks.

use std::ffi::{CStr, c_int};
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, IntoRawFd};
use std::ptr;
use std::sync::Arc;

use pollka::{Address, CertificateCheck, Config, SocketHooks};
use rustix::net::SocketAddrAny;

use crate::conf::{Resolve, Verify};
use crate::ffi::c_string;
use crate::handle::Handle;

struct Hooks(&'static Handle);

impl Handle {
    pub fn with_hooks(&'static self, mut config: Config) -> Config {
        let callbacks = &self.conf.callbacks;
        let has_own =
            callbacks.socket.is_some() || callbacks.connect.is_some() || callbacks.close_socket.is_some();
        if has_own || self.intercepts_wire() {
            config = config.socket_hooks(Arc::new(Hooks(self)));
        }
        if let Some(resolve) = callbacks.resolve {
            config = config.resolver(move |host, port| self.resolve(resolve, host, port));
        }
        if let Some(verify) = self.conf.verify {
            config = config.judge_certificates(move |check| self.verify(verify, check));
        }
        config
    }

    fn resolve(&self, resolve: Resolve, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        // SAFETY: zero is a valid `addrinfo`.
        let hints = libc::addrinfo { ai_socktype: libc::SOCK_STREAM, ..unsafe { std::mem::zeroed() } };
        let (mut list, mut addresses) = (ptr::null_mut(), Vec::new());
        // SAFETY: the callback acts as `getaddrinfo` does, and with no host as `freeaddrinfo`.
        unsafe {
            let code = resolve(
                c_string(host).as_ptr(),
                c_string(port).as_ptr(),
                &hints,
                &mut list,
                self.conf.opaque,
            );
            if code != 0 {
                return Err(io::Error::other(CStr::from_ptr(libc::gai_strerror(code)).to_string_lossy()));
            }
            let mut next = list;
            while let Some(entry) = next.as_ref() {
                addresses.extend(SocketAddr::try_from(SocketAddrAny::read(
                    entry.ai_addr.cast(),
                    entry.ai_addrlen,
                )));
                next = entry.ai_next;
            }
            resolve(ptr::null(), ptr::null(), ptr::null(), &mut list, self.conf.opaque);
        }
        Ok(addresses)
    }

    fn verify(&self, verify: Verify, check: &CertificateCheck<'_>) -> bool {
        let (name, id) = (c_string(check.broker), self.wire.broker_id(check.broker));
        let (der, mut error, mut reason) = (check.der, check.error, [0; 512]);
        // SAFETY: the application gave the callback for these arguments.
        let is_accepted = unsafe {
            let (depth, opaque) = (check.depth as c_int, self.conf.opaque);
            verify(
                self,
                name.as_ptr(),
                id,
                &mut error,
                depth,
                der.as_ptr(),
                der.len(),
                reason.as_mut_ptr(),
                reason.len() - 1,
                opaque,
            ) != 0
        };
        if !is_accepted {
            let reason = CStr::from_bytes_until_nul(&reason).unwrap_or_default().to_string_lossy();
            self.wire.note_refusal(format!(
                "broker {}: the program refuses its certificate: {reason}",
                check.broker
            ));
        }
        // As in librdkafka, OpenSSL's objection stands unless the callback has cleared it.
        is_accepted && error == 0
    }
}

impl Hooks {
    fn connect(&self, socket: &TcpStream, broker: &Address, to: SocketAddr) -> io::Result<()> {
        socket.set_nonblocking(true)?;
        let code = match self.0.conf.callbacks.connect {
            Some(connect) => {
                let (to, name) = (SocketAddrAny::from(to), c_string(broker));
                // SAFETY: the application gave the callback for these arguments.
                unsafe {
                    connect(
                        socket.as_raw_fd(),
                        to.as_ptr().cast(),
                        to.addr_len() as c_int,
                        name.as_ptr(),
                        self.0.conf.opaque,
                    )
                }
            }
            None => rustix::net::connect(socket, &to).map_or_else(|error| error.raw_os_error(), |()| 0),
        };
        match code {
            0 | libc::EINPROGRESS => Ok(()),
            ..0 => Err(io::ErrorKind::ConnectionRefused.into()),
            _ => Err(io::Error::from_raw_os_error(code)),
        }
    }
}

impl SocketHooks for Hooks {
    fn open(&self, broker: &Address, to: SocketAddr) -> io::Result<TcpStream> {
        let (conf, family) = (&self.0.conf, if to.is_ipv4() { libc::AF_INET } else { libc::AF_INET6 });
        // SAFETY: the callback acts as `socket` does, so a descriptor that either returns is new.
        let socket = unsafe {
            let fd = match conf.callbacks.socket {
                Some(open) => open(family, libc::SOCK_STREAM, libc::IPPROTO_TCP, conf.opaque),
                None => libc::socket(family, libc::SOCK_STREAM | libc::SOCK_CLOEXEC, libc::IPPROTO_TCP),
            };
            if fd < 0 {
                return Err(io::Error::last_os_error());
            }
            TcpStream::from_raw_fd(fd)
        };
        self.0.note_opened(socket.as_raw_fd(), broker);
        if let Err(error) = self.connect(&socket, broker, to) {
            self.close(socket);
            return Err(error);
        }
        Ok(socket)
    }

    fn close(&self, socket: TcpStream) {
        let fd = socket.into_raw_fd();
        if !self.0.note_closed(fd) {
            return;
        }
        // SAFETY: the descriptor is this call's to close.
        unsafe {
            match self.0.conf.callbacks.close_socket {
                Some(close) => close(fd, self.0.conf.opaque),
                None => libc::close(fd),
            }
        };
    }

    fn sent(&self, socket: BorrowedFd<'_>, bytes: &[u8]) -> io::Result<()> {
        self.0.note_sent(socket, bytes)
    }

    fn received(&self, socket: BorrowedFd<'_>, bytes: &[u8]) -> io::Result<()> {
        self.0.note_received(socket, bytes);
        Ok(())
    }
}
