//! The input as a file of properties, in either dialect. Nothing that is said of it may quote the marked secret.

use pollka::{Config, ConfigReader};

/// It stands only for values, as a secret does in a real file: no mutation is likely to spell it elsewhere.
const MARK: &[u8] = b"\x01";
const SECRET: &[u8] = b"Hunter2Secret";

pub fn run(input: &[u8]) -> usize {
    let pieces: Vec<&[u8]> = input.split(|byte| MARK.contains(byte)).collect();
    let mut reader = ConfigReader::new(Config::default());
    reader.text("file", &pieces.join(SECRET));
    let (said, is_read) = match reader.finish() {
        Ok((_, warning)) => (warning.unwrap_or_default(), true),
        Err(error) => (error.to_string(), false),
    };
    assert!(!said.contains(str::from_utf8(SECRET).unwrap()), "{said}");
    is_read.into()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let java = "# note\r\nsecurity.protocol: SASL_SSL\r\nsasl.mechanism PLAIN\r\nssl.truststore.location=C\\:\\\\\\u00e9\r\n\
        sasl.jaas.config=a.PlainLoginModule required \\\r\n  username='u' /* c */ password=\"\x01\\\\101\";\r\n";
    let texts = [
        java,
        "bootstrap.servers=a\\:1,\\\n b:2\nsasl.password=\x01\\\nlinger.ms=0.5\ntopic.acks=all\ndebug=all\nmy.own=\x01",
        "sasl.jaas.config=a.OAuthBearerLoginModule required clientSecret=\x01 extension_a='b,c' oauth.scope=\"s\";",
        "sasl.jaas.config=a.Krb5LoginModule required useKeyTab=true keyTab=\"/k\"; // c\nsecurity.protocol=sasl_ssl",
        "partition.assignment.strategy=a.RangeAssignor\npartitioner.class=a.RoundRobinPartitioner\ngroup.id=",
    ];
    let utf16 =
        format!("\u{feff}{}", java.replace('\x01', "p")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    texts.map(Vec::from).into_iter().chain([utf16]).collect()
}
