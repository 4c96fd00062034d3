//! Settings that the chosen protocol and login have no use for.
//!
//! Files that serve several listeners carry them, and other clients pass over them. Where no protocol was chosen
//! they stay, and making a client then fails: the user has more likely forgotten `security.protocol`.

use alloc::vec::Vec;

use crate::config::{Mechanism, Scope, Settings, TokenMethod, properties};

/// Clears them, and returns their names.
pub(super) fn settle(settings: &mut Settings) -> Vec<&'static str> {
    let Some(protocol) = settings.security_protocol else { return Vec::new() };
    if protocol.has_sasl() && settings.sasl_mechanism.is_none() {
        let has_others = [Scope::Sasl, Scope::OAuth, Scope::Oidc, Scope::Aws]
            .into_iter()
            .any(|scope| settings.first_set(scope).is_some());
        if has_others && settings.mechanism().is_none() {
            return Vec::new();
        }
        // It is the default of Java and of librdkafka.
        settings.sasl_mechanism = Some(Mechanism::Gssapi);
    }
    let is_set = |property: &&crate::config::Property| (property.get)(settings).is_some();
    let unused = properties::ALL
        .iter()
        .filter(is_set)
        .filter(|property| !settings.uses(property.scope()) || is_overruled(settings, property.name()));
    let unused: Vec<_> = unused.collect();
    unused.iter().for_each(|property| (property.clear)(settings));
    unused.iter().map(|property| property.name()).collect()
}

fn is_overruled(settings: &Settings, name: &str) -> bool {
    let has_key = settings.key_file.is_some() || settings.key_pem.is_some();
    let has_keystore = settings.keystore_file.is_some();
    match name {
        "sasl.username" | "sasl.password" => {
            matches!(settings.sasl_mechanism, Some(Mechanism::OAuthBearer | Mechanism::Gssapi))
        }
        "sasl.oauthbearer.token" => settings.method() != TokenMethod::Default,
        "ssl.ca.location" | "ssl.ca.pem" | "ssl.crl.location" => !settings.verify_certificates(),
        "ssl.key.password" => !has_key && !has_keystore,
        // As in librdkafka, a keystore wins, and a certificate with no key is not presented.
        "ssl.key.location" | "ssl.key.pem" => has_keystore,
        "ssl.certificate.location" | "ssl.certificate.pem" => has_keystore || !has_key,
        // It is librdkafka's default, which only a keytab puts to use.
        "sasl.kerberos.principal" => {
            settings.kerberos_keytab.is_none()
                && settings.kerberos_principal.as_deref() == Some("kafkaclient")
        }
        _ => false,
    }
}
