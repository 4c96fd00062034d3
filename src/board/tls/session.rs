//! One connection after another, in the same memory.

use alloc::rc::Rc;
use alloc::vec;
use core::cell::RefCell;
use core::convert::Infallible;

use embedded_io_async::{Read, Write};
use embedded_tls::{
    Aes128GcmSha256, Certificate, CryptoProvider, CryptoRng, CryptoRngCore, MaxFragmentLength,
    TLS_RECORD_OVERHEAD, TlsConfig, TlsConnection, TlsContext, TlsVerifier,
};
use futures_lite::future::or;
use p256::elliptic_curve::rand_core::{self, RngCore};

use super::pipe::{End, Pipe, QUEUE_BYTES};
use super::verify::{Trust, Verifier};
use crate::board::Crypto;
use crate::error::{Error, LinkError, TlsError};

/// It holds the first message of a handshake, with the longest name of a host.
const WRITE_BYTES: usize = 640;

/// The largest TLS record that a broker may send, for which each connection has a buffer.
///
/// The smaller ones are asked for by RFC 6066's maximum fragment length, which Apache Kafka follows and a
/// proxy before it may not. The broker's certificates must fit one record, with 500 bytes to spare.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum RecordSize {
    /// 2 KiB.
    Small,
    /// 4 KiB.
    Medium,
    /// 16 KiB, which works with every broker.
    #[default]
    Full,
}

impl RecordSize {
    fn limit(self) -> (usize, Option<MaxFragmentLength>) {
        match self {
            Self::Small => (2 << 10, Some(MaxFragmentLength::Bits11)),
            Self::Medium => (4 << 10, Some(MaxFragmentLength::Bits12)),
            Self::Full => (16 << 10, None),
        }
    }
}

/// Takes its buffers at once, and never ends.
pub(super) fn serve(
    pipe: Rc<RefCell<Pipe>>,
    trust: Trust,
    crypto: Crypto,
    size: RecordSize,
) -> impl Future<Output = ()> {
    let mut buffers = vec![0; WRITE_BYTES + size.limit().0 + 2 * TLS_RECORD_OVERHEAD];
    async move {
        let end = End(&pipe);
        loop {
            let broker = end.until(|pipe| pipe.broker.clone()).await;
            let verifier = Verifier::new(trust, broker.host(), end);
            let mut provider = Provider { crypto, verifier, is_certificate_wanted: false };
            let closed = || end.until(|pipe| pipe.broker.is_none().then_some(None));
            let talk = async { talk(end, &mut provider, &mut buffers, size).await.err() };
            if let Some(error) = or(closed(), talk).await {
                pipe.borrow_mut().failure = Some(provider.explain(error, size));
                closed().await;
            }
        }
    }
}

async fn talk(
    end: End<'_>,
    provider: &mut Provider<'_>,
    buffers: &mut [u8],
    size: RecordSize,
) -> Result<Infallible, embedded_tls::TlsError> {
    let (write_buffer, read_buffer) = buffers.split_at_mut(WRITE_BYTES);
    let mut connection = TlsConnection::new(end, read_buffer, write_buffer);
    // RSA is offered even if it cannot be verified, so that the failure has a name.
    let mut config = TlsConfig::new().enable_rsa_signatures();
    if let Some(name) = provider.verifier.dns_name() {
        config = config.with_server_name(name);
    }
    if let Some(limit) = size.limit().1 {
        config = config.with_max_fragment_length(limit);
    }
    connection.open(TlsContext::new(&config, &mut *provider)).await?;
    // embedded-tls lets a peer finish the handshake without showing a certificate.
    if !provider.verifier.is_satisfied() {
        return Err(embedded_tls::TlsError::InvalidHandshake);
    }
    end.0.borrow_mut().is_open = true;
    let (reader, writer) = connection.split();
    or(receive(end, reader), send(end, writer)).await
}

async fn receive<R: Read>(end: End<'_>, mut reader: R) -> Result<Infallible, R::Error> {
    let mut piece = [0; QUEUE_BYTES];
    loop {
        let room = end.until(|pipe| Some(pipe.to_client.room()).filter(|&room| room > 0)).await;
        let len = reader.read(&mut piece[..room]).await?;
        end.0.borrow_mut().to_client.put(&piece[..len]);
    }
}

async fn send<W: Write>(end: End<'_>, mut writer: W) -> Result<Infallible, W::Error> {
    let mut piece = [0; QUEUE_BYTES];
    loop {
        let next = |pipe: &mut Pipe| {
            Some(pipe.from_client.take(&mut piece))
                .filter(|&len| len > 0 || core::mem::take(&mut pipe.wants_flush))
        };
        match end.until(next).await {
            0 => writer.flush().await?,
            len => writer.write_all(&piece[..len]).await?,
        }
    }
}

struct Provider<'a> {
    crypto: Crypto,
    verifier: Verifier<'a>,
    is_certificate_wanted: bool,
}

impl Provider<'_> {
    fn explain(&self, error: embedded_tls::TlsError, size: RecordSize) -> Error {
        use embedded_tls::TlsError::{ConnectionClosed, HandshakeAborted, InsufficientSpace, InternalError};

        let other = |detail: &str| Error::from(TlsError::Other).with_detail(detail);
        self.verifier.refusal().unwrap_or_else(|| match error {
            ConnectionClosed => LinkError::Closed.into(),
            HandshakeAborted(..) => {
                Error::from(TlsError::NothingInCommon).with_detail("a board needs TLS 1.3")
            }
            // It is what the library makes of an alert.
            InternalError if self.is_certificate_wanted => {
                other("the broker wants a client certificate, which a board cannot give: log in with SCRAM")
            }
            InsufficientSpace => other("the broker sends larger records than the RecordSize"),
            _ if !self.verifier.is_satisfied() && size != RecordSize::Full => {
                other("the handshake is malformed, or its certificates are larger than the RecordSize")
            }
            _ => other("the broker broke the protocol"),
        })
    }
}

impl CryptoProvider for Provider<'_> {
    type CipherSuite = Aes128GcmSha256;
    type Signature = [u8; 0];

    fn rng(&mut self) -> impl CryptoRngCore {
        Random(self.crypto)
    }

    fn verifier(&mut self) -> Result<&mut impl TlsVerifier<Aes128GcmSha256>, embedded_tls::TlsError> {
        Ok(&mut self.verifier)
    }

    fn client_cert(&mut self) -> Option<Certificate<impl AsRef<[u8]>>> {
        self.is_certificate_wanted = true;
        None::<Certificate<&[u8]>>
    }
}

struct Random(Crypto);

impl CryptoRng for Random {}

impl RngCore for Random {
    fn next_u32(&mut self) -> u32 {
        rand_core::impls::next_u32_via_fill(self)
    }

    fn next_u64(&mut self) -> u64 {
        rand_core::impls::next_u64_via_fill(self)
    }

    fn fill_bytes(&mut self, bytes: &mut [u8]) {
        self.0.0(bytes);
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), rand_core::Error> {
        self.fill_bytes(bytes);
        Ok(())
    }
}
