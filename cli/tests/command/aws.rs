//! Where MSK's credentials come from. Every one of AWS's servers is a stand-in on loopback.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::commands::pollka;
use crate::running::{Finished, run};
use crate::support::secure::{Listener, PASSWORD, file};
use crate::support::{Properties, serve, without_aws};

fn check(variables: Properties, properties: &[&str]) -> Finished {
    let mut command = pollka(&["check", "-b", &Listener::Iam.address(), "-Xsecurity.protocol=sasl_ssl"]);
    command
        .args(["-Xsasl.mechanism=AWS_MSK_IAM", &format!("-Xssl.ca.location={}", file("ca.pem"))])
        .args(properties);
    without_aws(&mut command).env("AWS_DEFAULT_REGION", "eu-west-1").envs(variables.iter().copied());
    command.env("IN_LATIN_1", OsStr::from_bytes(b"caf\xe9"));
    run(command, "")
}

fn role_as_json() -> String {
    let key = format!(r#""AccessKeyId":"gateway","SecretAccessKey":"{PASSWORD}","Token":"t/+=""#);
    format!(r#"{{"Code":"Success",{key},"Expiration":"2099-01-01T00:00:00Z"}}"#)
}

#[test]
fn a_profile_that_is_named_wins_over_the_environment() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("credentials").display().to_string();
    fs::write(
        &path,
        format!("[msk]\r\naws_access_key_id = gateway\r\naws_secret_access_key = {PASSWORD}\r\n"),
    )
    .unwrap();
    let variables =
        [("AWS_SHARED_CREDENTIALS_FILE", &*path), ("AWS_ACCESS_KEY_ID", "x"), ("AWS_SECRET_ACCESS_KEY", "y")];
    check(&variables, &["-Xsasl.aws.profile=msk"]).ok();
    check(&variables, &[]).fails(1, "login failed");
    check(&[], &[]).fails(1, "no AWS credentials");
}

#[test]
fn a_containers_role_and_an_instances_role_log_in() {
    let container = format!("http://{}/role", serve(|_| (200, role_as_json())));
    check(&[("AWS_CONTAINER_CREDENTIALS_FULL_URI", &container)], &[]).ok();

    let instance = serve(|request| match request.head.split(' ').nth(1).unwrap() {
        "/latest/api/token" => (200, "session".into()),
        _ if request.header("x-aws-ec2-metadata-token") != Some("session") => (401, "".into()),
        path if path.ends_with("/role") => (200, role_as_json()),
        _ => (200, "role".into()),
    });
    let endpoint = format!("http://{instance}");
    check(&[("AWS_EC2_METADATA_SERVICE_ENDPOINT", &endpoint), ("AWS_EC2_METADATA_DISABLED", "false")], &[])
        .ok();
}

#[test]
fn a_role_is_assumed() {
    let sts = serve(|request| {
        let is_signed =
            request.header("authorization").is_some_and(|text| text.contains("Credential=AKIAOWN/"));
        let key = format!(
            "<AccessKeyId>ASIAGATEWAY0000001</AccessKeyId><SecretAccessKey>{PASSWORD}</SecretAccessKey>"
        );
        let rest = "<SessionToken>t</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration>";
        let result = format!("<AssumeRoleResult><Credentials>{key}{rest}</Credentials></AssumeRoleResult>");
        let asks = format!("{}{}", request.head, request.body).contains("role%2Fmsk");
        (
            if is_signed && asks { 200 } else { 403 },
            format!("<AssumeRoleResponse>{result}</AssumeRoleResponse>"),
        )
    });
    let sts = format!("http://{sts}");
    let variables =
        [("AWS_ENDPOINT_URL_STS", &*sts), ("AWS_ACCESS_KEY_ID", "AKIAOWN"), ("AWS_SECRET_ACCESS_KEY", "own")];
    check(&variables, &["-Xsasl.aws.role.arn=arn:aws:iam::123456789012:role/msk"]).ok();
    check(&variables, &["-Xsasl.aws.role.arn=arn:aws:iam::123456789012:role/other"]).fails(1, "token failed");
}

#[test]
fn a_profile_gives_its_region_and_never_gives_way_and_a_source_that_fails_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    let key = format!("aws_access_key_id=gateway\naws_secret_access_key={PASSWORD}");
    let config = write("regional", &format!("[profile msk]\nregion=eu-west-1\n{key}"));
    let no_region = [("AWS_CONFIG_FILE", &*config), ("AWS_REGION", ""), ("AWS_DEFAULT_REGION", "")];
    check(&no_region, &["-Xsasl.aws.profile=msk"]).ok();

    let sts = format!("http://{}", serve(|_| (403, "".into())));
    let token = write("token", "jwt");
    let pod = [
        ("AWS_ENDPOINT_URL_STS", &*sts),
        ("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/pod"),
        ("AWS_WEB_IDENTITY_TOKEN_FILE", &token),
    ];
    check(&pod, &["-Xsasl.aws.profile=typo"]).fails(1, "the AWS profile typo has no credentials");
    check(&pod, &[]).fails(1, "STS");
    let process = write("process", "[default]\ncredential_process=/bin/false");
    check(&[("AWS_CONFIG_FILE", &process)], &[]).fails(1, "credential process");
    let damaged = write("damaged", "[default\naws_secret_access_key hunter2");
    let finished = check(&[("AWS_SHARED_CREDENTIALS_FILE", &damaged)], &[]);
    assert!(
        !finished.stderr.contains("hunter2")
            && !String::from_utf8_lossy(finished.stdout.as_ref()).contains("hunter2")
    );
    finished.fails(1, "invalid AWS shared configuration on line 1");
}
