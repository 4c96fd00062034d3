//! Files like those that hosted clusters hand out, filled in for the secure cluster. `.properties` is Java's
//! dialect and `.conf` librdkafka's.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::secure::{Listener, PASSWORD, file};
use super::{TokenServer, repo_root, unique_name};

pub struct ProviderFile {
    pub name: String,
    pub path: PathBuf,
    endpoint: String,
}

impl ProviderFile {
    /// Those whose names end in `ending`.
    pub fn all(ending: &str) -> Vec<Self> {
        let endpoint = TokenServer::new(3_600).url();
        let templates = fs::read_dir(repo_root().join("tests/support/provider_files")).unwrap();
        let templates = templates
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.to_str().unwrap().ends_with(ending));
        let files = templates.map(|template| {
            let name = template.file_name().unwrap().to_str().unwrap().to_owned();
            let path = std::env::temp_dir().join(unique_name("provider"));
            fs::write(&path, fill(fs::read_to_string(template).unwrap(), &endpoint)).unwrap();
            Self { name, path, endpoint: endpoint.clone() }
        });
        let files: Vec<Self> = files.collect();
        assert!(!files.is_empty());
        files
    }

    pub fn edit(&self, change: impl FnOnce(String) -> String) {
        fs::write(&self.path, change(fs::read_to_string(&self.path).unwrap())).unwrap();
    }

    /// Gives any client what the file leaves to the machine: the system's CAs, a realm and AWS's credentials.
    pub fn surround<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let java = [
            format!("-Djavax.net.ssl.trustStore={}", file("trust.jks")),
            format!("-Djava.security.krb5.conf={}", file("krb5.conf")),
            format!("-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={}", self.endpoint),
        ];
        without_aws(command)
            .envs([
                ("AWS_REGION", "eu-west-1"),
                ("AWS_ACCESS_KEY_ID", "gateway"),
                ("AWS_SECRET_ACCESS_KEY", PASSWORD),
            ])
            .envs([
                ("SSL_CERT_FILE", file("ca.pem")),
                ("KRB5_CONFIG", file("krb5.conf")),
                ("JAVA_TOOL_OPTIONS", java.join(" ")),
            ])
            .env("KRB5CCNAME", self.path.with_extension("tickets"))
    }
}

impl Drop for ProviderFile {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
        _ = fs::remove_file(self.path.with_extension("tickets"));
    }
}

/// Hides the user's own AWS settings, and keeps the command from dialling an instance's metadata address.
pub fn without_aws(command: &mut Command) -> &mut Command {
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("AWS_")) {
        command.env_remove(name);
    }
    let files = ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"].map(|name| (name, "/dev/null"));
    command.envs(files).env("AWS_EC2_METADATA_DISABLED", "true")
}

fn fill(mut text: String, endpoint: &str) -> String {
    let mut put = |name: &str, value: &str| text = text.replace(&format!("{{{{{name}}}}}"), value);
    for listener in [Listener::Mutual, Listener::SaslTls, Listener::Jwt, Listener::Iam, Listener::Kerberos] {
        put(&format!("{listener:?}"), &listener.address());
    }
    for name in ["ca.pem", "client.pem", "client.key"] {
        put(name, &fs::read_to_string(file(name)).unwrap().trim().replace('\n', " \\\n"));
    }
    put("files", file("").trim_end_matches('/'));
    put("password", PASSWORD);
    put("endpoint", endpoint);
    text
}
