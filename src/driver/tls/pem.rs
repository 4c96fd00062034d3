//! PEM text as people store it, and the keys and certificates in it.

use std::string::String;
use std::vec::Vec;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};

use super::stores::Key;

const DASHES: &str = "-----";
const ENCRYPTED_KEY: &str = "ENCRYPTED PRIVATE KEY";
pub(super) const NEEDS_PASSWORD: &str = "the key is encrypted: set ssl.key.password";
pub(super) const WRONG_PASSWORD: &str = "ssl.key.password does not decrypt the key";

/// The text in the form that strict readers take, if `bytes` are PEM at all.
///
/// Editors add a byte-order mark and CRLF, YAML an indent, an environment variable has `\n` for a line end, and
/// Java's continued lines have no line ends left.
pub(super) fn tidied(bytes: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(bytes).replace("\\r", "\r").replace("\\n", "\n");
    let mut rest = &text[text.find("-----BEGIN ")?..];
    let mut tidy = String::new();
    while let Some((_, block)) = rest.split_once("-----BEGIN ") {
        let (label, block) = block.split_once(DASHES).unwrap_or((block, ""));
        let (body, after) = block.split_once(DASHES).unwrap_or((block, ""));
        tidy.extend([DASHES, "BEGIN ", label, DASHES, "\n"]);
        // Only a key with OpenSSL's legacy encryption has headers.
        let (headers, data): (Vec<&str>, Vec<&str>) =
            body.split(['\r', '\n']).partition(|line| line.contains(':'));
        tidy.extend(headers.iter().flat_map(|line| [line.trim(), "\n"]).chain(headers.first().map(|_| "\n")));
        let data: Vec<char> =
            data.iter().flat_map(|line| line.chars()).filter(|c| !c.is_whitespace()).collect();
        tidy.extend(data.chunks(64).flat_map(|line| line.iter().chain(&['\n'])));
        if after.starts_with("END ") {
            tidy.extend([DASHES, "END ", label, DASHES, "\n"]);
        }
        rest = &block[body.len()..];
    }
    Some(tidy)
}

pub(super) fn certificates(text: &str) -> Result<Vec<CertificateDer<'static>>, &'static str> {
    // Each is read alone, as the reader would take the headers of a legacy key beside them for damage.
    let starts = text.match_indices("-----BEGIN CERTIFICATE-----").map(|(at, _)| &text.as_bytes()[at..]);
    let found: Vec<_> = starts
        .map(CertificateDer::from_pem_slice)
        .collect::<Result<_, _>>()
        .map_err(|_| "its PEM is damaged")?;
    if found.is_empty() { Err("it has no PEM certificate") } else { Ok(found) }
}

pub(super) fn key(text: &str, password: Option<&str>) -> Result<Key, &'static str> {
    let for_openssl =
        |form| Ok(Key::ForOpenSsl { pem: text.into(), password: password.map(String::from), form });
    if text.contains("Proc-Type: 4,ENCRYPTED") {
        return password.ok_or(NEEDS_PASSWORD).and(for_openssl("has OpenSSL's legacy encryption"));
    }
    if text.contains("BEGIN TSS2 PRIVATE KEY") {
        return for_openssl("is in a TPM");
    }
    // The PEM reader knows no label for an encrypted key.
    let key = PrivateKeyDer::from_pem_slice(text.replace(ENCRYPTED_KEY, "PRIVATE KEY").as_bytes());
    let key = key.map_err(|_| "it has no whole PEM private key")?;
    if !text.contains(ENCRYPTED_KEY) {
        return Ok(Key::Der(key));
    }
    let password = password.ok_or(NEEDS_PASSWORD)?;
    match pkcs8::EncryptedPrivateKeyInfoRef::try_from(key.secret_der()) {
        Ok(encrypted) if encrypted.encryption_algorithm.pbes2().is_some() => decrypted(&encrypted, password),
        _ => for_openssl("has an encryption other than PBES2"),
    }
}

pub(super) fn decrypted(
    key: &pkcs8::EncryptedPrivateKeyInfoRef<'_>,
    password: &str,
) -> Result<Key, &'static str> {
    let key = key.decrypt(password).map_err(|_| WRONG_PASSWORD)?;
    Ok(Key::Der(PrivatePkcs8KeyDer::from(key.as_bytes().to_vec()).into()))
}
