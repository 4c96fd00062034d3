//! PEM text as people store it, and the keys and certificates in it.

use std::string::String;
use std::vec::Vec;

use pkcs8::der::asn1::AnyRef;
use pkcs8::der::{self, Decode, Reader, SliceReader, Tag, TagNumber, Tagged};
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
    const DAMAGED: &str = "its PEM is damaged";
    let blocks = |label: &'static str| text.match_indices(label).map(|(at, _)| &text[at..]);
    let read = |block: &str| CertificateDer::from_pem_slice(block.as_bytes()).map_err(|_| DAMAGED);
    let mut found: Vec<_> = blocks("-----BEGIN CERTIFICATE-----").map(read).collect::<Result<_, _>>()?;
    for block in blocks("-----BEGIN TRUSTED CERTIFICATE-----") {
        let marked = read(&block.replacen("TRUSTED CERTIFICATE", "CERTIFICATE", 2))?;
        found.extend(if_for_servers(&marked).map_err(|_| DAMAGED)?.map(|bare| bare.to_vec().into()));
    }
    if found.is_empty() { Err("it has no PEM certificate for servers") } else { Ok(found) }
}

/// OpenSSL's "trusted certificate" is followed by lists of the uses for which it is trusted and rejected.
fn if_for_servers(marked: &[u8]) -> der::Result<Option<&[u8]>> {
    const SERVER_AUTH: &[u8] = &[0x2b, 6, 1, 5, 5, 7, 3, 1];
    const ANY_USE: &[u8] = &[0x55, 0x1d, 0x25, 0];
    const REJECTED: Tag = Tag::ContextSpecific { constructed: true, number: TagNumber(0) };
    let mut reader = SliceReader::new(marked)?;
    let certificate = reader.tlv_bytes()?;
    let lists = if reader.is_finished() { Vec::new() } else { members(AnyRef::decode(&mut reader)?)? };
    for list in lists.into_iter().filter(|list| [Tag::Sequence, REJECTED].contains(&list.tag())) {
        let names_servers =
            members(list)?.iter().any(|usage| [SERVER_AUTH, ANY_USE].contains(&usage.value()));
        if names_servers == (list.tag() == REJECTED) {
            return Ok(None);
        }
    }
    Ok(Some(certificate))
}

fn members(list: AnyRef<'_>) -> der::Result<Vec<AnyRef<'_>>> {
    let mut reader = SliceReader::new(list.value())?;
    std::iter::from_fn(|| (!reader.is_finished()).then(|| AnyRef::decode(&mut reader))).collect()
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
