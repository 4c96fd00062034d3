//! The files that hosted clusters hand out work as they are, and Java or kcat takes the same ones.

use std::process::Command;

use crate::check::{assert_stops, verdicts};
use crate::commands::pollka;
use crate::running::{Finished, piped, run};
use crate::support::secure::{PASSWORD, file};
use crate::support::{Cluster, ProviderFile, script};

/// Java needs a provider's own jar for these.
const NOT_FOR_PLAIN_JAVA: [&str; 2] = ["msk-iam.properties", "strimzi-oauth.properties"];

fn with(file: &ProviderFile, mut command: Command, input: &str) -> Finished {
    file.surround(command.arg("-F").arg(&file.path));
    run(command, input)
}

/// Each file produces and consumes, in a group too, and then `peer` reads with it.
fn assert_work(ending: &str, peer: impl Fn(&ProviderFile, &str)) {
    for file in ProviderFile::all(ending) {
        println!("{}", file.name);
        let topic = Cluster::secure().topic("provider", 1);
        let produced = with(&file, pollka(&["produce", "-t", topic.name()]), "a\n");
        let said = &produced.stderr;
        let is_one_warning = said.lines().count() == 1 && said.contains("these settings have no effect here");
        assert!(
            produced.code == Some(0) && (said.is_empty() || is_one_warning) && !said.contains(PASSWORD),
            "{said}"
        );
        let consume = pollka(&["consume", "-q", "-c", "1", "-t", topic.name(), "-G", topic.name()]);
        assert_eq!(with(&file, consume, "").text(), "a\n");
        peer(&file, topic.name());
    }
}

#[test]
fn javas_files_work_as_they_are() {
    assert_work(".properties", |file, topic| {
        if !NOT_FOR_PLAIN_JAVA.contains(&&*file.name) {
            let mut java = script("java-peer");
            java.args(["consume", "", topic, &format!("file={}", file.path.display())]);
            assert!(crate::support::run(file.surround(&mut java), &[]).ends_with(b" null x61\n"));
        }
    });
}

#[test]
fn librdkafkas_files_work_as_they_are() {
    assert_work(".conf", |file, topic| {
        // Debian's librdkafka is built without OIDC.
        if file.name == "confluent-oauth.conf" {
            return;
        }
        let mut kcat = piped("kcat");
        kcat.args(["-q", "-C", "-c", "1", "-m", "30", "-t", topic]);
        let read = with(file, kcat, "");
        assert_eq!(read.stdout, b"a\n", "{}", read.stderr);
    });
}

fn check(name: &str, change: impl FnOnce(String) -> String) -> Finished {
    let file = ProviderFile::all(name).remove(0);
    file.edit(change);
    with(&file, pollka(&["check"]), "")
}

#[test]
fn check_shows_the_step_that_gets_a_token_or_a_ticket() {
    for (name, steps) in [
        ("confluent-oauth.conf", "TLS ok, token ok, login ok"),
        ("msk-iam.properties", "TLS ok, token ok, login ok"),
        ("kerberos.properties", "TLS -, ticket ok, login ok"),
        ("strimzi-mutual.properties", "TLS ok, login -"),
    ] {
        let finished = check(name, |text| text);
        assert!(
            verdicts(&finished).ends_with(&format!("{steps}, metadata ok, broker 1 ok")),
            "{}",
            finished.stderr
        );
    }
}

#[test]
fn check_names_the_step_that_fails_for_each_way_in() {
    let (other_ca, other_region) =
        (format!("ssl.ca.location={}\n", file("other-ca.pem")), "sasl.aws.region=us-east-1\n");
    let unknown_service = "sasl.kerberos.service.name=web\n";
    for (name, addition, ending, advice) in [
        ("msk-scram.properties", &*other_ca, "connect ok, TLS FAILED", "unknown CA"),
        (
            "confluent-oauth.properties",
            "sasl.oauthbearer.client.secret=x\n",
            "TLS ok, token FAILED",
            "invalid_client",
        ),
        ("msk-iam.properties", "sasl.aws.profile=none\n", "TLS ok, token FAILED", "profile none"),
        ("msk-iam.properties", other_region, "token ok, login FAILED", "refused the token"),
        ("kerberos.properties", unknown_service, "TLS -, ticket FAILED", "no ticket for web@localhost"),
    ] {
        let step = ending.rsplit(' ').nth(1).unwrap();
        let mut finished = check(name, |text| text + addition);
        finished.stderr = finished.stderr.lines().filter(|line| !line.contains("warning")).collect();
        assert_stops(finished, ending, &format!("{step} failed"), advice);
    }
}
