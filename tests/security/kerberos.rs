//! Kerberos, against MIT's KDC. Each test has a process of its own, as the library reads the environment.

use std::process::Command;
use std::time::Duration;

use pollka::{Config, LoginError};

use crate::renewal::assert_load_passes;
use crate::setup::*;
use crate::support::secure::{Listener, file};
use crate::support::{run, unique_name};

fn in_realm() -> bool {
    let cache = format!("FILE:{}/{}", env!("CARGO_TARGET_TMPDIR"), unique_name("tickets"));
    in_own_process(&[
        ("KRB5_CONFIG", &file("krb5.conf")),
        ("KRB5CCNAME", &cache),
        ("KRB5_CLIENT_KTNAME", "/dev/null"),
    ])
}

fn with_keytab(user: &str) -> Config {
    let config = at(Listener::Kerberos, &[("security.protocol", "sasl_plaintext")]);
    config.kerberos_keytab(&file(&format!("{user}.keytab"))).kerberos_principal(user)
}

#[test]
fn tickets_are_renewed_from_a_keytab_under_load_on_the_same_connections() {
    if !in_realm() {
        return;
    }
    let visits =
        || text("kdc.log").lines().filter(|line| line.contains("AS_REQ") && line.contains("brief@")).count();
    let before = visits();
    // That user's tickets last 40 seconds, and a session three. MIT's library renews a ticket that has under 30 left.
    assert_load_passes(Duration::from_secs(45), with_keytab("brief"), with_keytab("brief"));
    assert!((3..=7).contains(&(visits() - before)), "{} visits to the KDC", visits() - before);
}

#[test]
fn a_ticket_from_kinit_logs_in_and_none_is_named() {
    if !in_realm() {
        return;
    }
    let config = sasl(Listener::Kerberos, "GSSAPI");
    assert_fails(config.clone(), LoginError::Kerberos, &["run kinit"]);
    run(Command::new("kinit").args(["-k", "-t", &file("gateway.keytab"), "gateway"]), &[]);
    round_trip(config.clone());
    let cached = config.clone().kerberos_ticket_cache("default");
    assert_connects(cached.clone().kerberos_keytab("none.keytab"));
    assert_fails(config.kerberos_principal("nobody"), LoginError::Kerberos, &["nobody"]);
    run(&mut Command::new("kdestroy"), &[]);
    assert_connects(cached.kerberos_keytab(&format!("file://{}", file("gateway.keytab"))));
}

#[test]
fn a_wrong_principal_service_or_keytab_is_named() {
    if !in_realm() {
        return;
    }
    let config = with_keytab("gateway");
    assert_connects(config.clone());
    assert_fails(
        config.clone().kerberos_principal("nobody"),
        LoginError::Kerberos,
        &["nobody", "its keytab"],
    );
    assert_fails(
        config.clone().kerberos_service_name("web"),
        LoginError::Kerberos,
        &["no ticket for web@localhost"],
    );
    assert_invalid(
        config.kerberos_keytab("none.keytab"),
        &["sasl.kerberos.keytab none.keytab", "No such file"],
    );
}
