//! Java's `sasl.jaas.config`: `MODULE FLAG name=value ... ;`. Errors never quote it, as it holds passwords.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::hints;
use super::translate::{Translation, simple_name};

const FORM: &str = "it must read MODULE required name=\"value\" ... ;";

/// Each module's options that have a property of their own.
const PASSWORD_OPTIONS: &[(&str, &str)] = &[("username", "sasl.username"), ("password", "sasl.password")];
const KERBEROS_OPTIONS: &[(&str, &str)] = &[
    ("principal", "sasl.kerberos.principal"),
    ("keyTab", "sasl.kerberos.keytab"),
    ("ticketCache", "sasl.kerberos.ticket.cache"),
    ("serviceName", "sasl.kerberos.service.name"),
];
/// Those that start with `oauth.` are Strimzi's, and those that start with `aws` are MSK's.
const TOKEN_OPTIONS: &[(&str, &str)] = &[
    ("clientId", "sasl.oauthbearer.client.id"),
    ("clientSecret", "sasl.oauthbearer.client.secret"),
    ("scope", "sasl.oauthbearer.scope"),
    ("ssl.truststore.location", "https.ca.location"),
    ("ssl.truststore.password", "https.truststore.password"),
    ("ssl.truststore.certificates", "https.ca.pem"),
    ("ssl.endpoint.identification.algorithm", "https.endpoint.identification.algorithm"),
    ("oauth.token.endpoint.uri", "sasl.oauthbearer.token.endpoint.url"),
    ("oauth.client.id", "sasl.oauthbearer.client.id"),
    ("oauth.client.secret", "sasl.oauthbearer.client.secret"),
    ("oauth.scope", "sasl.oauthbearer.scope"),
    ("oauth.audience", "sasl.oauthbearer.audience"),
    ("oauth.access.token", "sasl.oauthbearer.token"),
    ("oauth.ssl.truststore.location", "https.ca.location"),
    ("oauth.ssl.truststore.password", "https.truststore.password"),
    ("oauth.ssl.truststore.certificates", "https.ca.pem"),
    ("oauth.ssl.endpoint.identification.algorithm", "https.endpoint.identification.algorithm"),
    ("awsProfileName", "sasl.aws.profile"),
    ("awsRoleArn", "sasl.aws.role.arn"),
    ("awsRoleSessionName", "sasl.aws.role.session.name"),
    ("awsRoleExternalId", "sasl.aws.role.external.id"),
    ("awsRoleAccessKeyId", "sasl.aws.access.key.id"),
    ("awsRoleSecretAccessKey", "sasl.aws.secret.access.key"),
    ("awsRoleSessionToken", "sasl.aws.session.token"),
];
/// The claims of an unsigned token, with their names in `sasl.oauthbearer.config`.
const CLAIM_OPTIONS: &[(&str, &str)] =
    &[("unsecuredLoginStringClaim_sub", "principal"), ("unsecuredLoginLifetimeSeconds", "lifeSeconds")];
/// They say how Java does what pollka does in any case.
const IMPLIED_OPTIONS: &str =
    "useKeyTab useTicketCache storeKey doNotPrompt renewTGT refreshKrb5Config client
    isInitiator ssl.truststore.type oauth.ssl.truststore.type serviceName";
const TUNING_OPTIONS: &str = "debug awsDebugCreds awsMaxRetries awsMaxBackOffTimeMs awsStsRegion ssl.protocol
    oauth.username.claim oauth.access.token.is.jwt oauth.max.token.expiry.seconds oauth.connect.timeout.seconds
    oauth.read.timeout.seconds oauth.http.retries oauth.http.retry.pause.millis oauth.enable.metrics
    oauth.include.accept.header oauth.config.id";

#[derive(PartialEq)]
enum Token {
    Text(String),
    Equals,
    Semicolon,
}

pub(super) fn translate(text: &str, translation: &mut Translation) -> Result<(), String> {
    if text.is_empty() {
        return Ok(());
    }
    let tokens = tokens(text)?;
    let (module, mut options) = parse(&tokens)?;
    let known = match simple_name(module) {
        "PlainLoginModule" | "ScramLoginModule" => PASSWORD_OPTIONS,
        "OAuthBearerLoginModule" | "IAMLoginModule" => TOKEN_OPTIONS,
        "Krb5LoginModule" => {
            // Java looks at the keytab only if it is told to.
            let is_on = |option: &str| options.iter().any(|&(name, value)| name == option && is_true(value));
            let uses_keytab = is_on("useKeyTab");
            if uses_keytab && is_on("useTicketCache") {
                translation.set("sasl.kerberos.ticket.cache", "default");
            } else if uses_keytab {
                options.retain(|&(name, _)| name != "ticketCache");
            }
            options.retain(|&(name, _)| uses_keytab || name != "keyTab");
            KERBEROS_OPTIONS
        }
        _ => return Err("its login module is none of PLAIN, SCRAM, OAUTHBEARER, Kerberos and MSK IAM".into()),
    };
    let (mut extensions, mut claims) = (Vec::new(), Vec::new());
    for (name, value) in options {
        let own_name =
            |table: &[(&str, &'static str)]| table.iter().find(|row| row.0 == name).map(|row| row.1);
        let is_among = |names: &str| names.split_ascii_whitespace().any(|listed| listed == name);
        let extension = name.strip_prefix("extension_").or(name.strip_prefix("oauth.sasl.extension."));
        if let Some(own) = own_name(known) {
            // An empty one is a template's, except where Java gives it a meaning.
            if !value.is_empty() || own.ends_with("algorithm") {
                translation.adapt(own, value);
            }
        } else if let Some(extension) = extension {
            extensions.push(format!("{extension}={}", value.replace('\\', "\\\\").replace(',', "\\,")));
        } else if let Some(claim) = own_name(CLAIM_OPTIONS) {
            claims.push(format!("{claim}={value}"));
        } else if name == "tokenauth" && is_true(value) {
            return Err("tokenauth is not supported: pollka has no delegation tokens".into());
        } else if is_among(TUNING_OPTIONS) {
            translation.skip(format!("{name} of sasl.jaas.config"));
        } else if is_among(IMPLIED_OPTIONS) {
            continue;
        } else if hints::is_safe_to_show(name) {
            return Err(format!("its option {name} is not supported"));
        } else {
            translation.skip("an unknown option of sasl.jaas.config");
        }
    }
    if !extensions.is_empty() {
        translation.set("sasl.oauthbearer.extensions", extensions.join(","));
    }
    if !claims.is_empty() {
        translation.set("enable.sasl.oauthbearer.unsecure.jwt", "true");
        translation.set("sasl.oauthbearer.config", claims.join(" "));
    }
    Ok(())
}

/// Whether `name` is an option that holds part of a login.
pub(super) fn is_option(name: &str) -> bool {
    [PASSWORD_OPTIONS, KERBEROS_OPTIONS, TOKEN_OPTIONS].concat().iter().any(|row| row.0 == name)
}

fn is_true(value: &str) -> bool {
    value.eq_ignore_ascii_case("true")
}

type Options<'a> = Vec<(&'a str, &'a str)>;

/// The module's class and its options.
fn parse(tokens: &[Token]) -> Result<(&str, Options<'_>), &'static str> {
    let [Token::Text(module), Token::Text(flag), rest @ ..] = tokens else { return Err(FORM) };
    if !["required", "requisite", "sufficient", "optional"]
        .iter()
        .any(|known| flag.eq_ignore_ascii_case(known))
    {
        return Err(FORM);
    }
    let (mut rest, mut options) = (rest, Vec::new());
    while let [Token::Text(name), Token::Equals, Token::Text(value), after @ ..] = rest {
        options.push((&**name, &**value));
        rest = after;
    }
    match rest {
        // kcat does without the semicolon.
        [] | [Token::Semicolon] => Ok((module, options)),
        [Token::Semicolon, ..] => Err("something follows its semicolon, and Kafka takes one login module"),
        _ => Err(FORM),
    }
}

/// Cuts the text as Java's `StreamTokenizer` does for Kafka.
fn tokens(mut text: &str) -> Result<Vec<Token>, &'static str> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start();
        let mut chars = text.chars();
        let Some(first) = chars.next() else { return Ok(tokens) };
        if text.starts_with("//") || text.starts_with("/*") {
            let end = if text.starts_with("//") { "\n" } else { "*/" };
            text = text[2..].split_once(end).map_or("", |(_, rest)| rest);
            continue;
        }
        tokens.push(match first {
            '=' => Token::Equals,
            ';' => Token::Semicolon,
            '"' | '\'' => Token::Text(quoted(first, &mut chars)?),
            // Taken as part of the password, they would only show as a refused login.
            '\u{2018}'..='\u{201f}' => return Err("it has typographic quotes: replace them with \""),
            _ => {
                let len = text.find(|c: char| c.is_whitespace() || "=;\"'".contains(c)).unwrap_or(text.len());
                chars = text[len..].chars();
                Token::Text(text[..len].into())
            }
        });
        text = chars.as_str();
    }
}

/// Takes what is left of a quoted string.
fn quoted(quote: char, chars: &mut core::str::Chars<'_>) -> Result<String, &'static str> {
    const UNCLOSED: &str = "a quote is not closed";
    let mut text = String::new();
    loop {
        text.push(match chars.next().ok_or(UNCLOSED)? {
            end if end == quote => return Ok(text),
            '\\' => match chars.next().ok_or(UNCLOSED)? {
                'a' => '\x07',
                'b' => '\x08',
                'f' => '\x0c',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'v' => '\x0b',
                first @ '0'..='7' => octal(first, chars),
                other => other,
            },
            other => other,
        });
    }
}

/// Takes the rest of an escape such as `\101`, as far as it stays within a byte.
fn octal(first: char, chars: &mut core::str::Chars<'_>) -> char {
    let mut code = first as u8 - b'0';
    for _ in 0..2 {
        let Some(digit) = chars.clone().next().and_then(|next| next.to_digit(8)).filter(|_| code < 32) else {
            break;
        };
        code = code * 8 + digit as u8;
        chars.next();
    }
    code.into()
}
