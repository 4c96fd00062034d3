//! Trust and identity from PEM, DER, PKCS#12 and JKS, as OpenSSL and Java's keytool write them.

use std::fs;
use std::process::{Child, Command};

use pollka::{Config, TlsError};

use crate::clients::until;
use crate::setup::*;
use crate::support::run;
use crate::support::secure::{Listener, file};

const SECRET: &str = "store-secret";

/// Runs openssl or keytool among the cluster's files, and returns the path of what it wrote in place of `OUT`.
fn make(folder: &Scratch, name: &str, line: &str) -> String {
    let path = format!("{}/{name}", &**folder);
    let mut words = line.split_whitespace().map(|word| if word == "OUT" { &*path } else { word });
    run(Command::new(words.next().unwrap()).args(words).current_dir(file(".")).env("LC_ALL", "C.UTF-8"), &[]);
    path
}

fn trusting(path: &str) -> Config {
    tls(Listener::Tls).ca_file(path)
}

fn keystore(path: &str) -> Config {
    tls(Listener::Mutual).keystore_file(path)
}

#[test]
fn a_ca_is_trusted_from_every_kind_of_store_and_another_ca_is_not() {
    let folder = Scratch::new();
    for (ca, is_right) in [("ca", true), ("other-ca", false)] {
        let export = format!("openssl pkcs12 -export -nokeys -in {ca}.pem -out OUT -passout pass:");
        let import = format!(
            "keytool -importcert -noprompt -file {ca}.pem -keystore OUT -storepass {SECRET} -storetype"
        );
        for (index, (line, password)) in [
            (format!("openssl x509 -in {ca}.pem -outform DER -out OUT"), ""),
            (format!("{export}{SECRET}"), SECRET),
            (format!("{export}{SECRET} -legacy"), SECRET),
            (export.clone(), ""),
            (format!("openssl x509 -in {ca}.pem -trustout -out OUT"), ""),
            (format!("openssl x509 -in {ca}.pem -addtrust serverAuth -addreject codeSigning -setalias a -out OUT"), ""),
            (format!("{import} pkcs12"), SECRET),
            (format!("{import} jks"), SECRET),
            (format!("{import} jks"), ""),
        ]
        .into_iter()
        .enumerate()
        {
            let path = make(&folder, &format!("{ca}-{index}"), &line);
            on_both(|| match (trusting(&path).truststore_password(password), is_right) {
                (config, true) => assert_connects(config),
                (config, false) => assert_fails(config, TlsError::UnknownCa, &[]),
            });
        }
    }
}

#[test]
fn a_ca_that_a_store_only_carries_or_distrusts_is_not_trusted() {
    let folder = Scratch::new();
    let line =
        "openssl pkcs12 -export -in client.pem -inkey client.key -certfile ca.pem -out OUT -passout pass:";
    let carried = make(&folder, "carried", line);
    on_both(|| assert_fails(trusting(&carried), TlsError::UnknownCa, &[]));
    for mark in ["-addreject serverAuth", "-addreject anyExtendedKeyUsage", "-addtrust emailProtection"] {
        let marked = make(&folder, mark, &format!("openssl x509 -in ca.pem {mark} -out OUT"));
        on_both(|| assert_invalid(trusting(&marked), &["no PEM certificate for servers"]));
    }
}

#[test]
fn a_keystore_with_no_key_serves_where_no_certificate_is_needed() {
    let store = file("trust.jks");
    on_both(|| {
        assert_connects(tls(Listener::Tls).keystore_file(&store).keystore_password(SECRET));
        assert_fails(
            keystore(&store).keystore_password(SECRET),
            TlsError::ClientRefused,
            &["ssl.keystore.location"],
        );
    });
}

#[test]
fn a_secret_in_place_of_a_path_or_an_address_is_not_shown() {
    let key: String = text("client.key").lines().filter(|line| !line.starts_with('-')).collect();
    for (config, secret) in [
        (mutual(Listener::Mutual, "client").key_file(&key), &key[40..60]),
        (trusting("trust.jks password=hunter2"), "hunter2"),
        (Config::new("Endpoint=sb://localhost/;SharedAccessKey=hunter2="), "hunter2"),
    ] {
        let said = pollka::Producer::new(config).unwrap_err().to_string();
        assert!(said.starts_with("invalid setting") && !said.contains(secret), "{said}");
    }
}

#[test]
fn a_client_is_known_by_every_kind_of_store_and_a_stranger_is_not() {
    let folder = Scratch::new();
    let export = |name: &str, more: &str| {
        let line = format!(
            "openssl pkcs12 -export -in {name}.pem -inkey {name}.key -out OUT -passout pass:{SECRET} {more}"
        );
        make(&folder, &format!("{name}{more}"), &line)
    };
    let (old, stranger) = (export("client-rsa", "-legacy"), export("stranger", ""));
    let import =
        format!("keytool -importkeystore -srckeystore client.pkcs12 -srcstorepass {SECRET} -srcalias client");
    let java = make(
        &folder,
        "java",
        &format!("{import} -destkeystore OUT -deststorepass {SECRET} -deststoretype pkcs12"),
    );
    let line =
        format!("{import} -destkeystore OUT -deststorepass пароль -destkeypass пароль -deststoretype jks");
    let cyrillic = make(&folder, "cyrillic", &line);
    let certificate = make(&folder, "der", "openssl x509 -in client.pem -outform DER -out OUT");
    let key = make(&folder, "key", "openssl pkey -in client.key -outform DER -out OUT");
    let hidden = make(
        &folder,
        "hidden",
        "openssl pkcs8 -topk8 -in client.key -outform DER -out OUT -passout pass:sesame",
    );
    let pem = folder.write("pem", text("client.key") + &text("client.pem"));
    on_both(|| {
        for path in [&file("client.pkcs12"), &old, &java, &pem] {
            round_trip(keystore(path).keystore_password(SECRET));
        }
        assert_connects(keystore(&file("client.jks")).keystore_password(SECRET).key_password("key-secret"));
        assert_connects(keystore(&cyrillic).keystore_password("пароль"));
        let der = || tls(Listener::Mutual).certificate_file(&certificate);
        assert_connects(der().key_file(&key));
        assert_connects(der().key_file(&hidden).key_password("sesame"));
        assert_fails(
            keystore(&stranger).keystore_password(SECRET),
            TlsError::ClientRefused,
            &["ssl.keystore.location"],
        );
    });
}

#[test]
fn a_store_that_cannot_be_used_is_refused_at_once_with_the_remedy() {
    let folder = Scratch::new();
    on_both(|| {
        for kind in ["jks", "pkcs12"] {
            let (trust, own) = (file(&format!("trust.{kind}")), file(&format!("client.{kind}")));
            assert_invalid(
                trusting(&trust).truststore_password("guess"),
                &[&trust, "check ssl.truststore.password"],
            );
            assert_invalid(keystore(&own).keystore_password("guess"), &["check ssl.keystore.password"]);
            assert_invalid(keystore(&own).keystore_password("a\\=b"), &["has a backslash"]);
            assert_invalid(
                mutual(Listener::Mutual, "client").key_file(&own),
                &["name it in ssl.keystore.location"],
            );
            assert_invalid(trusting(&folder.write("cut", &fs::read(&trust).unwrap()[..200])), &["cut short"]);
        }
        assert_invalid(
            keystore(&file("client.jks")).keystore_password(SECRET),
            &["ssl.key.password does not decrypt"],
        );
        assert_invalid(mutual(Listener::Mutual, "client").keystore_file(&file("client.jks")), &["keep one"]);
        assert_invalid(trusting(&folder.write("page", "<html>")), &["not PEM, DER, PKCS#12 or JKS"]);
        assert_invalid(trusting("\"ca.pem\""), &["No such file", "quotes count"]);
    });
}

#[test]
fn keys_that_only_openssl_reads_work_there_and_rustls_says_so() {
    for command in ["pkey -traditional -aes128", "pkcs8 -topk8 -v1 PBE-SHA1-3DES"] {
        let key = convert("client.key", &format!("{command} -passout pass:sesame"));
        let config = || tls(Listener::Mutual).certificate_file(&file("client.pem")).key_pem(&key);
        assert_invalid(config().key_password("sesame"), &["ssl.backend=openssl", "openssl pkcs8 -topk8"]);
        on_openssl(|| {
            assert_connects(config().key_password("sesame"));
            assert_invalid(config().key_password("barley"), &["ssl.key.password does not decrypt"]);
            assert_invalid(config(), &["set ssl.key.password"]);
        });
    }
    assert_invalid(mutual(Listener::Mutual, "p521"), &["ssl.backend=openssl"]);
    on_openssl(|| assert_connects(mutual(Listener::Mutual, "p521")));
}

struct Tpm(Child);

impl Drop for Tpm {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
fn a_key_in_a_tpm_is_loaded_through_its_provider() {
    // The secure cluster's node 0 has these ports to spare. The second is for control.
    let port: u16 = Listener::Plain.address().rsplit_once(':').unwrap().1.parse::<u16>().unwrap() - 8;
    if !in_own_process(&[("TPM2OPENSSL_TCTI", &format!("swtpm:host=127.0.0.1,port={port}"))]) {
        return;
    }
    let folder = Scratch::new();
    let mut swtpm = Command::new("swtpm");
    swtpm.args([
        "socket",
        "--tpm2",
        "--flags",
        "not-need-init,startup-clear",
        "--tpmstate",
        &format!("dir={}", &*folder),
    ]);
    swtpm.args(["--server", &format!("type=tcp,bindaddr=127.0.0.1,port={port}")]);
    swtpm.args(["--ctrl", &format!("type=tcp,bindaddr=127.0.0.1,port={}", port + 1)]);
    let _tpm = Tpm(swtpm.spawn().expect("swtpm should run; try scripts/setup"));
    until("the TPM", || std::net::TcpStream::connect(("127.0.0.1", port + 1)).ok());

    let tpm = "-provider tpm2 -provider default";
    let generate = format!(
        "openssl genpkey {tpm} -propquery ?provider=tpm2 -algorithm EC -pkeyopt group:P-256 -out OUT"
    );
    let key = make(&folder, "key", &generate);
    assert!(fs::read_to_string(&key).unwrap().contains("TSS2 PRIVATE KEY"));
    let public = make(&folder, "public", &format!("openssl pkey {tpm} -in {key} -pubout -out OUT"));
    let issue = format!(
        "openssl x509 -new -subj /CN=localhost -force_pubkey {public} -CA ca.pem -CAkey ca.key -out OUT"
    );
    let certificate = make(&folder, "certificate", &issue);
    on_openssl(|| {
        let config = tls(Listener::Mutual).certificate_file(&certificate).key_file(&key);
        assert_invalid(config.clone(), &["ssl.providers must name tpm2"]);
        // Debian 12's provider cannot sign a handshake, for kcat either, so this ends where the key is matched.
        let config = config.openssl_providers("default,tpm2");
        pollka::Producer::new(config.clone()).unwrap();
        assert_invalid(config.certificate_file(&file("client.pem")), &["does not belong"]);
    });
}
