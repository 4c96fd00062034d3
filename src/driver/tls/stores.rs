//! Certificates and keys from PEM, DER, PKCS#12 and JKS. A file's format is told from its content.

use std::fmt::Display;
use std::format;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::string::String;
use std::vec::Vec;

use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::pem;
use crate::config::{Secret, Settings, invalid, quotable};
use crate::error::Error;

/// Many times the largest CA bundle. It keeps a wrong path, such as a device, from being read for ever.
const MAX_FILE_BYTES: u64 = 16 << 20;
const DER_SEQUENCE: u8 = 0x30;
#[cfg(feature = "keystores")]
pub(super) const DAMAGED: &str = "it is damaged or cut short";
#[cfg(feature = "keystores")]
pub(super) const WRONG_STORE_PASSWORD: &str = "its password is wrong or missing, or it is damaged";

type Chain = Vec<CertificateDer<'static>>;

pub(super) enum Key {
    Der(PrivateKeyDer<'static>),
    /// One that only OpenSSL reads. `form` says why, after "the key".
    #[cfg_attr(not(feature = "openssl"), allow(dead_code, reason = "only OpenSSL can go on with it"))]
    ForOpenSsl {
        pem: String,
        password: Option<String>,
        form: &'static str,
    },
}

/// The client's own key and certificates.
pub(super) struct Identity {
    pub key: Key,
    pub chain: Chain,
    /// How to name each in an error.
    pub key_source: String,
    chain_source: String,
}

impl Identity {
    pub fn mismatch(&self) -> Error {
        invalid(format_args!("{}: the key does not belong to {}", self.key_source, self.chain_source))
    }
}

/// What a PKCS#12 or JKS file holds.
#[derive(Default)]
pub(super) struct Store {
    pub trusted: Chain,
    pub keys: Vec<(Key, Chain)>,
}

/// The bytes of a file or a setting, and how to name them in an error.
pub(super) struct Source {
    name: String,
    pub bytes: Vec<u8>,
}

enum Format {
    Pem(String),
    Der,
    Store,
}

impl Source {
    /// The file that the setting `name` names.
    pub fn file(name: &str, path: &str) -> Result<Self, Error> {
        if path.contains("-----BEGIN") {
            let text_name = name.replace("location", "pem");
            return Err(invalid(format_args!("{name} takes a path; PEM text goes in {text_name}")));
        }
        let mut source = Self { name: format!("{name} {}", quotable(path)), bytes: Vec::new() };
        let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut source.bytes));
        let advice = if path.starts_with(['"', '\'']) { "; quotes count as part of a value" } else { "" };
        read.map_err(|error| source.error(format_args!("{error}{advice}")))?;
        Ok(source)
    }

    fn text(name: &str, text: &str) -> Self {
        Self { name: name.into(), bytes: text.into() }
    }

    /// `ssl.NAME.location` or `ssl.NAME.pem`.
    fn either(name: &str, path: Option<&str>, text: Option<&str>) -> Result<Option<Self>, Error> {
        match (path, text) {
            (None, None) => Ok(None),
            (Some(_), Some(_)) => {
                Err(invalid(format_args!("ssl.{name}.location and ssl.{name}.pem are both set")))
            }
            (Some(path), None) => Self::file(&format!("ssl.{name}.location"), path).map(Some),
            (None, Some(text)) => Ok(Some(Self::text(&format!("ssl.{name}.pem"), text))),
        }
    }

    pub fn error(&self, why: impl Display) -> Error {
        invalid(format_args!("{}: {why}", self.name))
    }

    fn format(&self) -> Result<Format, Error> {
        // After its length, a PKCS#12 file starts with its version, which is 3.
        let is_pkcs12 = |rest: &[u8]| rest.starts_with(&[2, 1, 3]);
        match *self.bytes {
            [0xfe, 0xed, 0xfe, 0xed, ..] => Ok(Format::Store),
            [0xce, 0xce, 0xce, 0xce, ..] => {
                Err(self.error("it is JCEKS: convert it with `keytool -importkeystore`"))
            }
            [DER_SEQUENCE, length @ 0x80..=0x84, ref rest @ ..] => {
                let content = rest.get(usize::from(length & 0x7f)..).unwrap_or_default();
                Ok(if is_pkcs12(content) { Format::Store } else { Format::Der })
            }
            [DER_SEQUENCE, length, ref rest @ ..] if rest.len() == usize::from(length) => {
                Ok(if is_pkcs12(rest) { Format::Store } else { Format::Der })
            }
            _ => pem::tidied(&self.bytes)
                .map(Format::Pem)
                .ok_or_else(|| self.error("it is not PEM, DER, PKCS#12 or JKS")),
        }
    }

    fn certificates(&self, password: Option<&str>) -> Result<Chain, Error> {
        match self.format()? {
            Format::Pem(text) => pem::certificates(&text).map_err(|why| self.error(why)),
            Format::Der => Ok(std::vec![self.bytes.clone().into()]),
            Format::Store => match self.store(password, None, "ssl.truststore.password")?.trusted {
                trusted if trusted.is_empty() => Err(self.error("it holds no certificate")),
                trusted => Ok(trusted),
            },
        }
    }

    fn key(&self, password: Option<&str>) -> Result<Key, Error> {
        let key = match self.format()? {
            Format::Pem(text) => pem::key(&text, password),
            Format::Der => match pkcs8::EncryptedPrivateKeyInfoRef::try_from(&*self.bytes) {
                Ok(key) => {
                    password.ok_or(pem::NEEDS_PASSWORD).and_then(|password| pem::decrypted(&key, password))
                }
                Err(_) => PrivateKeyDer::try_from(self.bytes.clone())
                    .map(Key::Der)
                    .map_err(|_| "it is not a private key"),
            },
            Format::Store => Err("it is a keystore: name it in ssl.keystore.location"),
        };
        key.map_err(|why| self.error(why))
    }

    fn keystore_entry(
        &self,
        password: Option<&str>,
        key_password: Option<&str>,
    ) -> Result<Option<(Key, Chain)>, Error> {
        let key_password = key_password.or(password);
        match self.format()? {
            Format::Pem(_) => Ok(Some((self.key(key_password)?, self.certificates(None)?))),
            Format::Der => Err(self.error("it has one certificate or key, and a keystore has both")),
            Format::Store => {
                let key_password = Some(key_password.unwrap_or_default());
                let mut keys = self.store(password, key_password, "ssl.keystore.password")?.keys;
                match (keys.pop(), keys.is_empty()) {
                    (entry, true) => Ok(entry),
                    // Each is another principal, and Java's choice among them is one of chance.
                    _ => Err(self.error("it holds several private keys: keep one, with `keytool -delete`")),
                }
            }
        }
    }

    /// `setting` is where its password comes from.
    #[cfg(feature = "keystores")]
    fn store(
        &self,
        password: Option<&str>,
        key_password: Option<&str>,
        setting: &str,
    ) -> Result<Store, Error> {
        let store = match self.bytes.starts_with(super::jks::MAGIC) {
            true => super::jks::read(&self.bytes, password, key_password),
            false => pkcs12(&self.bytes, password.unwrap_or_default()),
        };
        store.map_err(|why| match why {
            WRONG_STORE_PASSWORD if password.is_some_and(|password| password.contains('\\')) => {
                self.error(format_args!("{why}: {setting} has a backslash, which was not taken as an escape"))
            }
            WRONG_STORE_PASSWORD => self.error(format_args!("{why}: check {setting}")),
            _ => self.error(why),
        })
    }

    #[cfg(not(feature = "keystores"))]
    fn store(&self, _: Option<&str>, _: Option<&str>, _: &str) -> Result<Store, Error> {
        Err(self.error("PKCS#12 and JKS need pollka's Cargo feature `keystores`"))
    }
}

#[cfg(feature = "keystores")]
fn pkcs12(bytes: &[u8], password: &str) -> Result<Store, &'static str> {
    use p12_keystore::error::Error as Cause;

    let archive = p12_keystore::Pkcs12Archive::from_pkcs12(bytes, password).map_err(|cause| match cause {
        Cause::MacError(_) | Cause::UnpadError | Cause::Pkcs5Error(_) => WRONG_STORE_PASSWORD,
        Cause::DerError(_) | Cause::X509Error(_) => DAMAGED,
        _ => "it has an algorithm that pollka lacks: convert it with `openssl pkcs12`",
    })?;
    let der = |bag: &p12_keystore::CertificateBag| CertificateDer::from(bag.cert.as_der().to_vec());
    let mut store = Store::default();
    for key in &archive.keys {
        let id = key.local_key_id.as_ref().map(|id| &id.0);
        let mut next =
            archive.certs.iter().find(|bag| bag.local_key_id.as_ref() == id).or(archive.certs.first());
        let mut chain = Chain::new();
        while let Some(bag) = next.filter(|bag| !chain.contains(&der(bag))) {
            chain.push(der(bag));
            next = archive.certs.iter().find(|issuer| issuer.cert.subject() == bag.cert.issuer());
        }
        store.keys.push((Key::Der(PrivateKeyDer::Pkcs8(key.key.as_der().to_vec().into())), chain));
    }
    // Java trusts those that are marked so, and a key's own. A file of CAs from OpenSSL has no marks.
    let is_marked = |bag: &&p12_keystore::CertificateBag| bag.trusted || bag.local_key_id.is_some();
    let has_marks = !archive.keys.is_empty() || archive.certs.iter().any(|bag| bag.trusted);
    store.trusted = archive.certs.iter().filter(|bag| !has_marks || is_marked(bag)).map(der).collect();
    Ok(store)
}

fn revealed(secret: &Option<Secret>) -> Option<&str> {
    secret.as_ref().map(|secret| &*secret.0)
}

/// The CAs that are configured. `None` stands for the system's.
pub(super) fn trusted(settings: &Settings) -> Result<Option<Chain>, Error> {
    // That word is librdkafka's for the system's store.
    let location = settings.ca_file.as_deref().filter(|&location| location != "probe");
    let password = revealed(&settings.truststore_password).filter(|password| !password.is_empty());
    let mut certificates = match location {
        None => Vec::new(),
        Some(folder) if Path::new(folder).is_dir() => {
            match rustls_native_certs::load_certs_from_paths(None, Some(Path::new(folder))).certs {
                found if found.is_empty() => {
                    return Err(invalid("the ssl.ca.location folder has no PEM certificate"));
                }
                found => found,
            }
        }
        Some(path) => Source::file("ssl.ca.location", path)?.certificates(password)?,
    };
    if let Some(text) = &settings.ca_pem {
        certificates.extend(Source::text("ssl.ca.pem", text).certificates(None)?);
    }
    Ok(Some(certificates).filter(|certificates| !certificates.is_empty()))
}

/// The client's own certificate and key, if it has them.
pub(super) fn identity(settings: &Settings) -> Result<Option<Identity>, Error> {
    let chain = Source::either(
        "certificate",
        settings.certificate_file.as_deref(),
        settings.certificate_pem.as_deref(),
    )?;
    let key = Source::either("key", settings.key_file.as_deref(), revealed(&settings.key_pem))?;
    let password = revealed(&settings.key_password);
    match (&settings.keystore_file, chain, key) {
        (None, None, None) if password.is_none() => Ok(None),
        (None, Some(chain), Some(key)) => Ok(Some(Identity {
            key: key.key(password)?,
            chain: chain.certificates(None)?,
            key_source: key.name,
            chain_source: chain.name,
        })),
        (None, ..) => {
            Err(invalid("a client certificate needs both ssl.certificate.location and ssl.key.location"))
        }
        (Some(path), None, None) => {
            let store = Source::file("ssl.keystore.location", path)?;
            let Some((key, chain)) = store.keystore_entry(revealed(&settings.keystore_password), password)?
            else {
                log::warn!("{} holds no private key, so this client has no certificate", store.name);
                return Ok(None);
            };
            if chain.is_empty() {
                return Err(store.error("its key has no certificate"));
            }
            Ok(Some(Identity { key, chain, key_source: store.name, chain_source: "its certificate".into() }))
        }
        (Some(_), ..) => {
            Err(invalid("ssl.keystore.location is set beside another key or certificate: keep one"))
        }
    }
}
