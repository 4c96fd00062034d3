//! Tokens beside those of AWS's own signer.

use std::process::Command;
use std::string::ToString;

use super::*;
use crate::config::Config;

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_token_equals_that_of_awss_signer_for_the_same_time_and_key() {
    for (region, unix_s, session) in
        [("eu-west-1", 1_800_000_000, None), ("us-gov-east-1", 1_830_297_599, Some("FwoG/ZXIv+YX~dz_.-=="))]
    {
        let credential = Credential {
            access_key_id: "AKIDEXAMPLE".into(),
            secret_access_key: "an/example+secret".into(),
            session_token: session.map(String::from),
            expires_in: None,
        };
        let mut signer = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/msk-token"));
        signer.args([
            region,
            &unix_s.to_string(),
            USER_AGENT,
            &credential.access_key_id,
            &credential.secret_access_key,
        ]);
        let theirs = signer.args(session).output().unwrap();
        assert!(theirs.status.success(), "{}", String::from_utf8_lossy(&theirs.stderr));
        let ours = token(&credential, region, Timestamp::from_second(unix_s).unwrap());
        assert_eq!(ours, String::from_utf8_lossy(&theirs.stdout).trim());
    }
}

#[test]
fn the_region_is_read_from_the_brokers_names() {
    for (brokers, region) in [
        ("b-1.demo.a1b2c3.c2.kafka.eu-west-1.amazonaws.com:9098", Some("eu-west-1")),
        ("other:1,boot-x.c1.kafka-serverless.us-east-2.amazonaws.com:9098", Some("us-east-2")),
        ("b-1.demo.c2.kafka.cn-north-1.amazonaws.com.cn:9098", Some("cn-north-1")),
        ("balancer.elb.eu-west-1.amazonaws.com:9098", None),
    ] {
        assert_eq!(region_of_brokers(&Config::new(brokers).settings).as_deref(), region);
    }
}
