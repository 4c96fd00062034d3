//! The JSON with which a broker announces itself.

use anyhow::{Context, Result};
use serde_json::Value;

/// Each listener's security protocol and address.
pub fn listeners(json: &str) -> Result<Vec<(String, String)>> {
    let broker: Value = serde_json::from_str(json).context("its registration is not JSON")?;
    // Every broker that pollka can talk to has these. `host` is null without a plaintext listener.
    let endpoints = broker["endpoints"].as_array().context("its registration has no endpoints")?;
    let listener = |endpoint: &Value| {
        let (name, address) = endpoint.as_str()?.split_once("://")?;
        let protocol = broker["listener_security_protocol_map"][name].as_str().unwrap_or(name);
        Some((protocol.into(), address.into()))
    };
    endpoints
        .iter()
        .map(|endpoint| listener(endpoint).context("an endpoint is not NAME://HOST:PORT"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::listeners;

    #[test]
    fn a_named_listener_has_the_protocol_that_the_map_gives_it() {
        let json = r#"{"listener_security_protocol_map": {"INSIDE": "SSL", "OUTSIDE": "SASL_SSL"},
            "endpoints": ["INSIDE://[::1]:9093", "OUTSIDE://kafka:9094"], "host": null, "port": -1}"#;
        let expected = [("SSL", "[::1]:9093"), ("SASL_SSL", "kafka:9094")].map(|(a, b)| (a.into(), b.into()));
        assert_eq!(listeners(json).unwrap(), expected);
    }
}
