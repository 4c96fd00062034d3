//! Passwords, tokens and keys stay out of everything that may be printed.

use std::fmt::Debug;
use std::sync::Mutex;
use std::time::SystemTime;

use log::{LevelFilter, Log, Metadata, Record};
use pollka::{Admin, Config, ConfigReader, Consumer, Error, Event, Producer};

use crate::clients::{Sender, until};
use crate::mechanisms::iam;
use crate::oidc::oidc;
use crate::setup::*;
use crate::support::TokenServer;
use crate::support::secure::{Listener, PASSWORD, file};

/// By any thread, since tokens are fetched on others.
static PRINTED: Mutex<String> = Mutex::new(String::new());

fn show(value: &dyn Debug) {
    let line = format!("{value:?}\n");
    *PRINTED.lock().unwrap() += &line;
}

fn show_error(error: &Error) {
    show(&format_args!("{error} {error:?}"));
}

struct Capture;

impl Log for Capture {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        show(record.args());
    }

    fn flush(&self) {}
}

/// Shows a configuration, and its clients at every step until a connection is made or fails.
fn exercise(config: Config) {
    show(&config);
    Config::properties().iter().for_each(|property| show(&config.get(property.name())));
    show(&(Consumer::new(config.clone()), Admin::new(config.clone())));
    if let Err(error) = Producer::new(config.clone()) {
        return show_error(&error);
    }
    let mut sender = Sender::new(config, "any");
    let event = until("an event", || {
        sender.poll(1);
        show(&sender.producer);
        sender.producer.next_event().filter(|event| *event != Event::TokenNeeded)
    });
    show(&event);
    if let Event::LinkDown(error) = event {
        show_error(&error);
    }
}

#[test]
fn no_secret_appears_in_debug_errors_or_trace_logs() {
    if !in_own_process(&[]) {
        return;
    }
    log::set_logger(&Capture).unwrap();
    log::set_max_level(LevelFilter::Trace);
    let (wrong, phrase) = ("mistyped-password", "open-sesame-phrase");
    let tokens = [lasting_token(), token(SystemTime::UNIX_EPOCH), "malformed-bearer-text".into()];
    let keys = [text("client.key"), convert("client.key", &format!("pkcs8 -topk8 -passout pass:{phrase}"))];

    for mechanism in PASSWORD_MECHANISMS {
        exercise(login(Listener::SaslTls, mechanism));
        exercise(login(Listener::Sasl, mechanism).sasl_password(wrong));
    }
    tokens.iter().for_each(|token| exercise(sasl(Listener::Sasl, "OAUTHBEARER").oauth_token(token)));
    exercise(sasl(Listener::Sasl, "OAUTHBEARER").oauth_token(&format!("Bearer {}", tokens[0])));
    let certified = || tls(Listener::Mutual).certificate_pem(&text("client.pem"));
    exercise(certified().key_pem(&keys[0]));
    exercise(certified().key_pem(&keys[0][..150]));
    exercise(certified().key_pem(&keys[1]).key_password(phrase));
    exercise(certified().key_pem(&keys[1]).key_password(wrong));
    exercise(at(Listener::Plain, &[]).sasl_password(PASSWORD));
    exercise(login(Listener::Sasl, "PLAIN").sasl_password(&format!("{wrong}\0")));
    let server = TokenServer::new(3_600);
    exercise(oidc(&server.url()));
    exercise(oidc(&server.url()).oidc_client_secret(wrong));
    exercise(iam(PASSWORD).aws_session_token(phrase));
    exercise(iam(wrong));
    on_both(|| {
        for password in ["store-secret", wrong] {
            exercise(tls(Listener::Mutual).keystore_file(&file("client.pkcs12")).keystore_password(password));
            exercise(tls(Listener::Tls).ca_file(&file("trust.jks")).truststore_password(password));
        }
    });
    let mut reader = ConfigReader::new(Config::default());
    reader.text(
        "file",
        format!("sasl.jaas.config=a.PlainLoginModule required password={wrong};\n{wrong}=\n").as_bytes(),
    );
    show(&reader);
    show(&reader.finish());
    show_error(
        &Config::new("").set("sasl.jaas.config", &format!("a.PlainLoginModule '{wrong}")).unwrap_err(),
    );
    // A secret in the wrong place is shown by `Config`, which cannot know, but not by an error.
    show_error(&Producer::new(certified().key_file(&keys[0])).unwrap_err());
    show_error(&Producer::new(Config::new(&format!("gateway:{PASSWORD}@127.0.0.1:1"))).unwrap_err());
    show_error(&Config::new("").set("sasl.password", &wrong.repeat(2_000)).unwrap_err());
    show_error(&Config::new("").set("sasl.pasword", wrong).unwrap_err());

    let printed = PRINTED.lock().unwrap().clone();
    for expected in
        ["SaslAuthenticate", "refused the login", "refused the token", "[secret]", "invalid_client"]
    {
        assert!(printed.contains(expected), "{expected} was not captured");
    }
    let fetched = server.state.tokens.lock().unwrap().clone();
    let headers =
        server.requests().into_iter().map(|request| request.header("authorization").unwrap()[6..].into());
    let tokens: Vec<String> = tokens.into_iter().chain(fetched).chain(headers).collect();
    let claims = tokens.iter().map(|token| token.split('.').nth(1).unwrap_or(token));
    let key_lines = keys.iter().flat_map(|key| key.lines()).filter(|line| line.len() == 64);
    for secret in [PASSWORD, wrong, phrase, "store-secret"].into_iter().chain(claims).chain(key_lines) {
        let as_numbers = format!("{:?}", secret.as_bytes());
        for form in [secret, as_numbers.trim_matches(['[', ']'])] {
            assert_eq!(printed.lines().find(|line| line.contains(form)), None);
        }
    }
}
