//! Files in each dialect, and what is said of bad ones.

use alloc::string::ToString;

use super::*;

fn read(text: impl AsRef<[u8]>) -> Result<(Config, Option<String>), Error> {
    let mut reader = ConfigReader::new(Config::default());
    reader.text("f", text.as_ref());
    reader.finish()
}

/// Every setting, with its secrets.
fn shown(config: &Config) -> String {
    let settings = &config.settings;
    let secrets = [
        &settings.sasl_password,
        &settings.key_password,
        &settings.oidc_client_secret,
        &settings.unsigned_claims,
    ];
    format!("{config:?} {:?}", secrets.map(|secret| secret.as_ref().map(|secret| &secret.0)))
}

#[track_caller]
fn assert_means(text: impl AsRef<[u8]>, own: &[(&str, &str)]) {
    let mut expected = Config::default();
    own.iter().for_each(|(name, value)| _ = expected.set(name, value).unwrap());
    assert_eq!(shown(&read(text).unwrap().0), shown(&expected));
}

const PLAIN: &str = "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required";

#[test]
fn a_password_comes_through_both_layers_of_javas_escapes() {
    for (options, password) in [
        (r#"username="u" password="a b;c=d";"#, "a b;c=d"),
        (r#"username='u' password='a"b//c' ; // note"#, "a\"b//c"),
        ("\\\n    username=u \\\r\n\t/* note */ password=\"a\\\n  b\"", "ab"),
        (r#"username\="u" password\="a\\"b\\\\c\:\u00e9\\101";"#, "a\"b\\c:\u{e9}A"),
    ] {
        assert_means(format!("{PLAIN} {options}"), &[("sasl.username", "u"), ("sasl.password", password)]);
    }
    assert_means([PLAIN.as_bytes(), b" password=\"\xe9\";"].concat(), &[("sasl.password", "\u{e9}")]);
}

#[test]
fn a_backslash_is_part_of_a_password_in_a_file_that_is_not_javas() {
    assert_means(
        "sasl.password=a\\=\\\\b\\\nclient.id=c\\d",
        &[("sasl.password", "a\\=\\\\b\\"), ("client.id", "c\\d")],
    );
    assert_means("bootstrap.servers=a\\:1,\\\n  b\\:2", &[("bootstrap.servers", "a:1,b:2")]);
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let clean = "# note\nlinger.ms=7\nclient.id=\u{e9}\n";
    let utf16: Vec<u16> = format!("\u{feff}{clean}").encode_utf16().collect();
    for saved in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        "! note \\\n\n  LINGER.MS : 7 \t\nclient.id \u{e9}".into(),
        "linger.ms\u{a0}=\u{a0}7\nclient.id=x\nclient.id=\u{e9}\ngroup.id=".into(),
        utf16.iter().flat_map(|unit| unit.to_le_bytes()).collect(),
        utf16.iter().flat_map(|unit| unit.to_be_bytes()).collect(),
    ] {
        assert_means(saved, &[("linger.ms", "7"), ("client.id", "\u{e9}")]);
    }
}

#[test]
fn javas_names_and_values_become_pollkas() {
    let consumer = "org.apache.kafka.clients.consumer";
    let assignors =
        format!("partition.assignment.strategy={consumer}.StickyAssignor, {consumer}.RangeAssignor");
    for (line, own, value) in [
        ("ssl.endpoint.identification.algorithm=", "ssl.endpoint.identification.algorithm", "none"),
        ("ssl.truststore.location=C\\:\\\\t.jks\nssl.truststore.type=jks", "ssl.ca.location", "C:\\t.jks"),
        ("max.request.size=2097152", "message.max.bytes", "2097152"),
        ("send.buffer.bytes=-1", "socket.send.buffer.bytes", "0"),
        (&assignors, "partition.assignment.strategy", "range"),
        ("partitioner.ignore.keys=true", "partitioner", "random"),
        ("topic.auto.offset.reset=smallest", "auto.offset.reset", "earliest"),
        ("queue.buffering.max.ms=0.5", "linger.ms", "1"),
    ] {
        assert_means(line, &[(own, value)]);
    }
}

#[test]
fn each_login_module_gives_its_own_settings() {
    let kerberos = "sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required keyTab=\"/k\" principal=\"p@R\"";
    assert_means(format!("{kerberos} useTicketCache=true;"), &[("sasl.kerberos.principal", "p@R")]);
    assert_means(
        format!("{kerberos} useKeyTab=true storeKey=true;"),
        &[("sasl.kerberos.principal", "p@R"), ("sasl.kerberos.keytab", "/k")],
    );
    assert_means(
        format!("{kerberos} useKeyTab=true useTicketCache=true;"),
        &[
            ("sasl.kerberos.principal", "p@R"),
            ("sasl.kerberos.keytab", "/k"),
            ("sasl.kerberos.ticket.cache", "default"),
        ],
    );
    assert_means(
        "sasl.jaas.config=a.OAuthBearerLoginModule required clientId='i' clientSecret='s' scope='' \
         extension_pool='a,b=c' extension_site=x;",
        &[
            ("sasl.oauthbearer.client.id", "i"),
            ("sasl.oauthbearer.client.secret", "s"),
            ("sasl.oauthbearer.extensions", "pool=a\\,b=c,site=x"),
        ],
    );
    assert_means(
        "sasl.mechanism=AWS_MSK_IAM\nsasl.jaas.config=a.IAMLoginModule required awsProfileName=\"p\";",
        &[
            ("sasl.mechanism", "OAUTHBEARER"),
            ("sasl.oauthbearer.method", "aws_msk_iam"),
            ("sasl.aws.profile", "p"),
        ],
    );
}

#[test]
fn what_only_tunes_or_goes_unused_is_skipped_with_one_warning() {
    let text = "security.protocol=SSL\nbuffer.memory=1\napi.version.request=true\ndebug=all\nclient.dns.lookup=x\n\
        key.serializer=a.B\nschema.registry.url=u\nTOKEN42=x\nsasl.mechanism=PLAIN\nsasl.kerberos.service.name=kafka\n\
        ssl.key.password=p\nplugin.library.paths=\nclient.rack=r";
    let names = "api.version.request, buffer.memory, client.dns.lookup, debug, key.serializer, line 8, \
        sasl.kerberos.service.name, sasl.mechanism, schema.registry.url, ssl.key.password";
    assert_eq!(read(text).unwrap().1.unwrap(), format!("these settings have no effect here: {names}"));
    assert_means(text, &[("security.protocol", "ssl"), ("client.rack", "r")]);
    // With no protocol it stays, so that making a client fails.
    assert_means("sasl.password=p", &[("sasl.password", "p")]);
    assert_means(
        "security.protocol=sasl_ssl",
        &[("security.protocol", "sasl_ssl"), ("sasl.mechanism", "GSSAPI")],
    );
}

#[test]
fn leftovers_that_other_clients_pass_over_are_skipped() {
    for (line, skipped) in [
        ("ssl.client.auth=required", "ssl.client.auth"),
        ("ssl.certificate.location=c", "ssl.certificate.location"),
        (
            "ssl.keystore.location=s\nssl.key.location=k\nssl.certificate.pem=c",
            "ssl.certificate.pem, ssl.key.location",
        ),
        ("partition.assignment.strategy=a.StickyAssignor", "StickyAssignor"),
        ("sasl.kerberos.principal=kafkaclient\nsasl.kerberos.keytab=/dev/null", "sasl.kerberos.principal"),
    ] {
        let warning = read(format!("security.protocol=sasl_ssl\n{line}")).unwrap().1;
        assert_eq!(warning.unwrap(), format!("these settings have no effect here: {skipped}"));
    }
}

#[test]
fn every_problem_is_told_at_once_and_none_quotes_the_file() {
    let cases = [
        (
            "compression.type=\"hunter2\"",
            "compression.type must be one of none, gzip, snappy, lz4, zstd; quotes count",
        ),
        ("sasl.pasword=hunter2", "unknown property; the nearest is sasl.password"),
        ("ssl.trustore.location=hunter2", "unknown property; the nearest is ssl.truststore.location"),
        ("ssl.pinned.fingerprint=hunter2", "unknown property ssl.pinned.fingerprint\n"),
        ("spool.dir=hunter2", "unknown property spool.dir\n"),
        ("hunter2==", "unknown property\n"),
        ("hunter2", "expected NAME=VALUE"),
        ("export hunter2", "expected NAME=VALUE"),
        ("client.id=a sasl.password=hunter2", "sasl.password needs a line of its own"),
        ("password=\"hunter2\";", "this is part of sasl.jaas.config"),
        ("transactional.id.=hunter2", "unknown property; the nearest is transactional.id"),
        ("config.providers=hunter2", "config.providers is not supported"),
        ("interceptor.classes=a.Hunter2", "interceptor.classes names a Java class"),
        ("ssl.keystore.type=PKCS11", "ssl.keystore.type must be JKS, PKCS12 or PEM"),
        ("ssl.truststore.location=c:\\users\\hunter2", "\\u must have four hexadecimal digits"),
        ("sasl.jaas.config=a.Hunter2 required;", "sasl.jaas.config: its login module is none of"),
        (
            "sasl.jaas.config=a.PlainLoginModule required password=\"hunter2;",
            "sasl.jaas.config: a quote is not closed",
        ),
        (
            "sasl.jaas.config=a.PlainLoginModule required password=\u{201c}hunter2\u{201d};",
            "sasl.jaas.config: it has typographic",
        ),
        (
            "sasl.jaas.config=a.ScramLoginModule required tokenauth=true;",
            "sasl.jaas.config: tokenauth is not supported",
        ),
        (
            "sasl.jaas.config=a.OAuthBearerLoginModule required oauth.refresh.token=hunter2;",
            "sasl.jaas.config: its option oauth.refresh.token",
        ),
    ];
    let said = read(cases.map(|(line, _)| line).join("\n")).unwrap_err().to_string();
    assert!(said.starts_with("invalid setting: 20 problems:") && !said.contains("unter2"), "{said}");
    for (line, (_, cause)) in (1..).zip(cases) {
        assert!(said.contains(&format!("f: line {line}: {cause}")), "{cause} is not in {said}");
    }
}

#[test]
fn a_hint_is_given_only_when_it_is_near() {
    let said = |name| Config::default().set(name, "1").unwrap_err().to_string();
    assert_eq!(
        said("bootstrap.server"),
        "unknown property: \"bootstrap.server\"; the nearest is bootstrap.servers"
    );
    assert_eq!(said("buffer.size"), "unknown property: \"buffer.size\"");
}

#[test]
fn a_setting_that_fails_changes_nothing_and_no_name_has_two_meanings() {
    let mut config = Config::default();
    let jaas = format!("a.PlainLoginModule required username=u password={};", "x".repeat(20_000));
    assert!(config.set("sasl.jaas.config", &jaas).is_err());
    assert_eq!(config.get("sasl.username"), Ok(None));
    let names: Vec<&str> = ConfigReader::foreign_names().map(|(name, _)| name).collect();
    for (index, name) in names.iter().enumerate() {
        assert!(config.get(name).is_err() && !names[..index].contains(name), "{name}");
    }
}
