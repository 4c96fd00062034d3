//! The input as a file of certificates and keys: PEM, DER, PKCS#12 or JKS, for trust and for identity.

use std::{fs, process, thread};

use pollka::{Admin, Config, ErrorKind, SecurityProtocol, TlsBackend};

pub fn run(input: &[u8]) -> usize {
    let path =
        std::env::temp_dir().join(format!("pollka-store-{}-{:?}", process::id(), thread::current().id()));
    fs::write(&path, input).unwrap();
    let (name, tls) = (path.to_str().unwrap(), Config::default().security_protocol(SecurityProtocol::Ssl));
    let tls = tls.tls_backend(TlsBackend::Rustls).memory(1 << 20);
    // With no password for the store, a JKS file's checksum does not stop a damaged one at the door.
    let identity = tls.clone().verify_certificates(false).keystore_file(name);
    let configs =
        [tls.ca_file(name), identity.clone().key_password("secret"), identity.keystore_password("secret")];
    let usable = configs.into_iter().filter(|config| match Admin::new(config.clone()) {
        Ok(_) => true,
        Err(error) if error.kind() == ErrorKind::InvalidSetting => false,
        Err(error) => panic!("{error}"),
    });
    let count = usable.count();
    fs::remove_file(path).unwrap();
    count
}

pub fn seeds() -> Vec<Vec<u8>> {
    vec![
        include_bytes!("../../../stores/identity.jks").into(),
        include_bytes!("../../../stores/identity.p12").into(),
        include_bytes!("../../../stores/identity.pem").into(),
    ]
}
