//! Certificates and keys from memory, which become PEM properties, and the callback that judges a broker's.

use std::error::Error;
use std::ffi::c_int;

use openssl::pkcs12::Pkcs12;
use openssl::pkey::PKey;
use openssl::x509::X509;

use super::calls::{INVALID, OK};
use super::{Conf, Verify};
use crate::ffi::{Buffer, Many, Opaque, guard};

/// By `rd_kafka_cert_type_t`.
const PROPERTIES: [&str; 3] = ["ssl.certificate.pem", "ssl.key.pem", "ssl.ca.pem"];
const CERTIFICATE: c_int = 0;
const KEY: c_int = 1;
const CA: c_int = 2;

const PKCS12: c_int = 0;
const DER: c_int = 1;
const PEM: c_int = 2;

fn to_pem(kind: c_int, encoding: c_int, bytes: &[u8], password: &str) -> Result<Vec<u8>, Box<dyn Error>> {
    let store = match (encoding, kind) {
        (PEM, _) => return Ok(bytes.into()),
        (DER, KEY) => return Ok(PKey::private_key_from_der(bytes)?.private_key_to_pem_pkcs8()?),
        (DER, _) => return Ok(X509::from_der(bytes)?.to_pem()?),
        (PKCS12, _) => Pkcs12::from_der(bytes)?.parse2(password)?,
        _ => return Err("the encoding is unknown".into()),
    };
    if kind == KEY {
        return Ok(store.pkey.ok_or("it has no key")?.private_key_to_pem_pkcs8()?);
    }
    let own = store.cert.filter(|_| kind == CERTIFICATE);
    let chain = own.into_iter().chain(store.ca.into_iter().flatten());
    Ok(chain.map(|certificate| certificate.to_pem()).collect::<Result<Vec<_>, _>>()?.concat())
}

impl Conf {
    fn set_certificate(&mut self, kind: c_int, encoding: c_int, bytes: &[u8]) -> Result<(), Box<dyn Error>> {
        let name = PROPERTIES.get(kind as usize).ok_or("the type is unknown")?;
        let password = self.values.0.get("ssl.key.password").map_or("", String::as_str);
        let text = String::from_utf8(to_pem(kind, encoding, bytes, password)?)?;
        if text.is_empty() {
            return Err("it has no certificate".into());
        }
        // CAs add up.
        let earlier = self.values.0.remove(name).filter(|_| kind == CA).unwrap_or_default();
        self.values.0.insert(name, earlier + text.trim_end_matches('\0') + "\n");
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_conf_set_ssl_cert(
    conf: &mut Conf,
    kind: c_int,
    encoding: c_int,
    bytes: Many<u8>,
    len: usize,
    reason: Buffer,
    size: usize,
) -> c_int {
    guard(|| {
        let result = conf.set_certificate(kind, encoding, bytes.slice(len));
        result
            .inspect_err(|why| {
                reason.write(size, format_args!("the certificate or key cannot be read: {why}"))
            })
            .map_or(INVALID, |()| OK)
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_conf_set_ssl_cert_verify_cb(conf: &mut Conf, verify: Option<Verify>) -> c_int {
    conf.verify = verify;
    OK
}

/// The data is for an engine of OpenSSL's, and `ssl.engine.location` is refused.
#[unsafe(no_mangle)]
extern "C" fn rd_kafka_conf_set_engine_callback_data(_: Opaque, _: Opaque) {}
