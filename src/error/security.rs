//! Why a TLS handshake or a login failed, and what to do about it.

use super::{Error, ErrorKind};

/// Why a TLS connection could not be made. The client tries again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TlsError {
    /// No trusted CA has signed the broker's certificate.
    #[error("the broker's certificate is from an unknown CA: set ssl.ca.location to that CA's certificate")]
    UnknownCa,
    /// The certificate is for other hosts.
    #[error(
        "the broker's certificate is for another host: connect by a name that it lists, \
         or set ssl.endpoint.identification.algorithm=none"
    )]
    WrongHost,
    /// The certificate names its host only in the CN, which no longer counts.
    #[error(
        "the broker's certificate has no subject alternative name, and its CN does not count: \
         reissue it with one, or set ssl.endpoint.identification.algorithm=none"
    )]
    NoAlternativeName,
    /// The certificate is X.509 version 1.
    #[error(
        "the broker's certificate is X.509 version 1, which cannot be verified: reissue it as version 3, \
         by signing it with a subjectAltName extension"
    )]
    OldCertificate,
    /// The broker presents a CA's certificate as its own.
    #[error("the broker presents a CA certificate as its own: reissue it with basicConstraints=CA:FALSE")]
    CaAsBroker,
    /// The certificate has expired, by this device's clock.
    #[error("the broker's certificate has expired: renew it, or correct this device's clock")]
    Expired,
    /// The certificate is not valid yet, by this device's clock.
    #[error("the broker's certificate is not valid yet: this device's clock is probably not set")]
    NotYetValid,
    /// The certificate, or one above it, has a short key or a broken hash.
    #[error(
        "the broker's certificate is too weak: reissue it with SHA-256, and an EC key or 2048 bits of RSA"
    )]
    WeakCertificate,
    /// The certificate is in `ssl.crl.location`.
    #[error("the broker's certificate has been revoked")]
    Revoked,
    /// The broker found nothing that it can use in what the client offered.
    #[error("the broker has no TLS version, cipher or kind of key in common with this client")]
    NothingInCommon,
    /// The broker wants a client certificate, or refuses the one that it got.
    #[error(
        "the broker wants a client certificate that it trusts: check ssl.certificate.location and ssl.key.location, \
         or ssl.keystore.location"
    )]
    ClientRefused,
    /// The peer closed the connection or answered in another protocol.
    #[error("the listener does not answer in TLS: check the port and security.protocol")]
    NotTls,
    /// Any other failure; the error's text says which.
    #[error("TLS failed")]
    Other,
}

/// Why a SASL login failed. The client backs off, and tries again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LoginError {
    /// The user name or the password is wrong.
    #[error("the broker refused the login: check sasl.username and sasl.password")]
    WrongPassword,
    /// The broker does not accept the token.
    #[error("the broker refused the token: check its issuer, audience and expiry")]
    TokenRefused,
    /// The application has given no token, or the last has expired.
    #[error("there is no valid token: call set_oauth_token, or set sasl.oauthbearer.token")]
    NoToken,
    /// The token endpoint, AWS's credentials or the application's source gave no token.
    #[error("no token could be had")]
    TokenUnavailable,
    /// There is no Kerberos ticket for the broker, or the broker did not prove itself.
    #[error("Kerberos failed")]
    Kerberos,
    /// The mechanism has yet to give its next message.
    #[error("the login is waiting for a token or a ticket: check that their server can be reached")]
    Waiting,
    /// The broker refused a login that is not by password or token.
    #[error("the broker refused the login")]
    Refused,
    /// The listener has other mechanisms.
    #[error("the broker does not offer this sasl.mechanism")]
    MechanismNotOffered,
    /// The listener has no SASL.
    #[error("the listener takes no login: check the port and security.protocol")]
    NotExpected,
    /// The broker closed the connection at the first request, as one that wants a login does.
    #[error(
        "the broker closed the connection at its first request, so it may want a login: check security.protocol"
    )]
    Expected,
    /// The broker did not show that it knows the password, so it may be an impostor.
    #[error("the broker failed its own part of the SCRAM login")]
    BrokerUnproven,
}

impl From<TlsError> for Error {
    fn from(error: TlsError) -> Self {
        ErrorKind::Tls(error).into()
    }
}

impl From<LoginError> for Error {
    fn from(error: LoginError) -> Self {
        ErrorKind::Login(error).into()
    }
}
