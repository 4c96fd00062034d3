//! Certificates and keys, from PEM files or text.

use std::fmt::Display;
use std::format;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::string::String;
use std::vec::Vec;

use rustls::RootCertStore;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use rustls::sign::CertifiedKey;

use crate::config::{Settings, invalid};
use crate::error::Error;

/// Many times the largest CA bundle. It keeps a wrong path, such as a device, from being read for ever.
const MAX_FILE_BYTES: u64 = 16 << 20;
const ENCRYPTED_KEY: &str = "ENCRYPTED PRIVATE KEY";

/// PEM text, and how to name it in an error.
struct Pem {
    source: String,
    text: String,
}

impl Pem {
    /// Loads `ssl.NAME.location`, or takes `ssl.NAME.pem`.
    fn load(name: &str, path: Option<&str>, inline: Option<&str>) -> Result<Option<Self>, Error> {
        let mut bytes = Vec::new();
        let source = match (path, inline) {
            (None, None) => return Ok(None),
            (Some(_), Some(_)) => {
                return Err(invalid(format_args!("ssl.{name}.location and ssl.{name}.pem are both set")));
            }
            (Some(path), None) if path.contains("-----BEGIN") => {
                return Err(invalid(format_args!(
                    "ssl.{name}.location takes a path; PEM text goes in ssl.{name}.pem"
                )));
            }
            (Some(path), None) => {
                let read =
                    File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes));
                read.map_err(|error| invalid(format_args!("ssl.{name}.location {path}: {error}")))?;
                format!("ssl.{name}.location {path}")
            }
            (None, Some(text)) => {
                bytes.extend(text.replace("\\n", "\n").bytes());
                format!("ssl.{name}.pem")
            }
        };
        // Editors add a byte-order mark, and YAML an indent.
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.split(['\r', '\n']).map(|line| line.trim_start_matches('\u{feff}').trim());
        Ok(Some(Self {
            source,
            text: lines.filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect(),
        }))
    }

    fn error(&self, why: impl Display) -> Error {
        invalid(format_args!("{}: {why}", self.source))
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, Error> {
        match CertificateDer::pem_slice_iter(self.text.as_bytes()).collect::<Result<Vec<_>, _>>() {
            Ok(certificates) if !certificates.is_empty() => Ok(certificates),
            Ok(_) => Err(self.error("it has no PEM certificate; convert DER, JKS or PKCS#12 to PEM first")),
            Err(_) => Err(self.error("its PEM is damaged")),
        }
    }

    fn key(&self, password: Option<&str>) -> Result<PrivateKeyDer<'static>, Error> {
        if self.text.contains("Proc-Type: 4,ENCRYPTED") {
            return Err(
                self.error("the key has OpenSSL's legacy encryption; convert it with `openssl pkcs8 -topk8`")
            );
        }
        // The PEM reader knows no label for an encrypted key.
        let key = PrivateKeyDer::from_pem_slice(self.text.replace(ENCRYPTED_KEY, "PRIVATE KEY").as_bytes());
        let key = key.map_err(|_| self.error("it has no whole PEM private key"))?;
        if !self.text.contains(ENCRYPTED_KEY) {
            return Ok(key);
        }
        let password = password.ok_or_else(|| self.error("the key is encrypted: set ssl.key.password"))?;
        let encrypted = pkcs8::EncryptedPrivateKeyInfoRef::try_from(key.secret_der());
        let unknown =
            |_| self.error("the key's encryption is not PBES2; convert it with `openssl pkcs8 -topk8`");
        let decrypted = encrypted.map_err(unknown)?.decrypt(password);
        let decrypted = decrypted.map_err(|_| self.error("ssl.key.password does not decrypt the key"))?;
        Ok(PrivatePkcs8KeyDer::from(decrypted.as_bytes().to_vec()).into())
    }
}

/// The CAs that are trusted: those that are configured, or else the system's.
pub(super) fn roots(settings: &Settings) -> Result<RootCertStore, Error> {
    let mut roots = RootCertStore::empty();
    // That word is librdkafka's for the system's store.
    let location = settings.ca_file.as_deref().filter(|&location| location != "probe");
    // Beside `ssl.ca.pem` a folder counts as a file, so that `Pem::load` refuses the two together.
    let directory = location.map(Path::new).filter(|path| path.is_dir() && settings.ca_pem.is_none());
    let (certificates, source) =
        match Pem::load("ca", location.filter(|_| directory.is_none()), settings.ca_pem.as_deref())? {
            Some(pem) => (pem.certificates()?, pem.source),
            None if directory.is_some() => (
                rustls_native_certs::load_certs_from_paths(None, directory).certs,
                "the ssl.ca.location folder".into(),
            ),
            None => (rustls_native_certs::load_native_certs().certs, "the system's store".into()),
        };
    match roots.add_parsable_certificates(certificates) {
        (0, _) => {
            Err(invalid(format_args!("{source} has no usable CA certificate: set ssl.ca.location to one")))
        }
        _ => Ok(roots),
    }
}

/// The client's own certificate and key, if it has them.
pub(super) fn client_key(
    settings: &Settings,
    provider: &CryptoProvider,
) -> Result<Option<CertifiedKey>, Error> {
    let chain =
        Pem::load("certificate", settings.certificate_file.as_deref(), settings.certificate_pem.as_deref())?;
    let key = Pem::load("key", settings.key_file.as_deref(), settings.key_pem.as_ref().map(|pem| &*pem.0))?;
    let password = settings.key_password.as_ref().map(|password| &*password.0);
    let (chain, key) = match (chain, key, password) {
        (Some(chain), Some(key), _) => (chain, key),
        (None, None, None) => return Ok(None),
        _ => {
            return Err(invalid(
                "a client certificate needs both ssl.certificate.location and ssl.key.location",
            ));
        }
    };
    let unusable = |_| key.error("the key is not RSA of 2048 to 4096 bits, EC P-256 or P-384, or Ed25519");
    let signer = provider.key_provider.load_private_key(key.key(password)?).map_err(unusable)?;
    let certified = CertifiedKey::new(chain.certificates()?, signer);
    // A version 1 certificate cannot be checked here, and brokers accept it.
    match certified.keys_match() {
        Err(rustls::Error::InconsistentKeys(rustls::InconsistentKeys::KeyMismatch)) => {
            Err(key.error(format_args!("the key does not belong to {}", chain.source)))
        }
        _ => Ok(Some(certified)),
    }
}
