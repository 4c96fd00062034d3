//! Listing, setting and deleting the credentials of SCRAM users (KIP-554).

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::ops::RangeInclusive;

use kafka_protocol::messages::alter_user_scram_credentials_request::{
    ScramCredentialDeletion, ScramCredentialUpsertion,
};
use kafka_protocol::messages::{
    AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse, DescribeUserScramCredentialsRequest,
    DescribeUserScramCredentialsResponse,
};

use super::{Decoded, encode, outcome, owned, text};
use crate::admin::question::{Body, Draft, LEFT_OUT, Question, Target, check_length, invalid};
use crate::admin::{Results, Step};
use crate::config::{Crypto, ScramHash};
use crate::error::{Error, ErrorKind};
use crate::wire::Api;

/// What a broker accepts.
const ITERATIONS: RangeInclusive<u32> = 4_096..=16_384;
const SALT_BYTES: usize = 32;

/// A user who can log in with SCRAM.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScramUser {
    /// The user's name.
    pub name: String,
    /// The hash and the iterations of each credential.
    pub credentials: Vec<(ScramHash, u32)>,
}

/// A password to set. Only a salted hash of it is sent.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct NewScramCredential<'a> {
    /// The user's name.
    pub user: &'a str,
    /// The mechanism that it is for.
    pub hash: ScramHash,
    /// The password.
    pub password: &'a str,
    /// How often it is hashed, from 4,096 to 16,384.
    pub iterations: u32,
}

impl<'a> NewScramCredential<'a> {
    /// A credential of 4,096 iterations, as Kafka's own tools make.
    pub fn new(user: &'a str, hash: ScramHash, password: &'a str) -> Self {
        Self { user, hash, password, iterations: *ITERATIONS.start() }
    }

    fn upsertion(&self, crypto: Option<&dyn Crypto>) -> Result<Alter, Error> {
        let crypto = crypto.ok_or_else(|| {
            crate::config::invalid("a password cannot be salted without the feature `tls` or Config::crypto")
        })?;
        if self.password.is_empty() {
            return Err(invalid("a SCRAM password is empty"));
        }
        if !ITERATIONS.contains(&self.iterations) {
            return Err(invalid("a SCRAM credential has 4096 to 16384 iterations"));
        }
        let mut salt = alloc::vec![0; SALT_BYTES];
        if !crypto.random(&mut salt) {
            return Err(Error::from(ErrorKind::System).with_detail("there are no random bytes for a salt"));
        }
        let salted = crypto.pbkdf2(self.hash, self.password.as_bytes(), &salt, self.iterations);
        let upsertion = ScramCredentialUpsertion::default()
            .with_name(text(self.user))
            .with_mechanism(mechanism(self.hash))
            .with_iterations(self.iterations as i32)
            .with_salt(salt.into())
            .with_salted_password(salted.into());
        Ok(Alter::Set(upsertion))
    }
}

impl fmt::Debug for NewScramCredential<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NewScramCredential")
            .field("user", &self.user)
            .field("hash", &self.hash)
            .finish_non_exhaustive()
    }
}

fn mechanism(hash: ScramHash) -> i8 {
    match hash {
        ScramHash::Sha256 => 1,
        ScramHash::Sha512 => 2,
    }
}

pub(crate) fn list() -> Step<Vec<ScramUser>> {
    Step::one(List)
}

pub(crate) fn set(credentials: &[NewScramCredential<'_>], crypto: Option<&dyn Crypto>) -> Step<Results<()>> {
    match credentials.iter().map(|credential| credential.upsertion(crypto)).collect::<Result<Vec<_>, _>>() {
        Ok(upsertions) => Step::each(upsertions),
        Err(error) => Step::end(Err(error)),
    }
}

pub(crate) fn delete(credentials: &[(&str, ScramHash)]) -> Step<Results<()>> {
    Step::each(credentials.iter().map(|&(user, hash)| {
        Alter::Delete(
            ScramCredentialDeletion::default().with_name(text(user)).with_mechanism(mechanism(hash)),
        )
    }))
}

struct List;

impl Question for List {
    type Answer = Vec<ScramUser>;
    type Reply = Decoded<DescribeUserScramCredentialsResponse>;

    fn api(&self) -> Api {
        Api::DescribeUserScramCredentials
    }

    fn target(&self) -> Target<'_> {
        Target::Any
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        let request = DescribeUserScramCredentialsRequest::default().with_users(None);
        encode(Api::DescribeUserScramCredentials, &request, draft.version)
    }

    fn answer(&self, reply: &mut Self::Reply, _: usize) -> Result<Self::Answer, Error> {
        outcome(reply.message.error_code, &reply.message.error_message)?;
        let mut users = Vec::new();
        for result in &reply.message.results {
            outcome(result.error_code, &result.error_message)?;
            let credentials = [ScramHash::Sha256, ScramHash::Sha512].into_iter().filter_map(|hash| {
                let info = result.credential_infos.iter().find(|info| info.mechanism == mechanism(hash))?;
                Some((hash, info.iterations.max(0) as u32))
            });
            users.push(ScramUser { name: owned(&result.user), credentials: credentials.collect() });
        }
        users.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(users)
    }
}

enum Alter {
    Set(ScramCredentialUpsertion),
    Delete(ScramCredentialDeletion),
}

impl Alter {
    fn user(&self) -> &str {
        match self {
            Self::Set(upsertion) => &upsertion.name,
            Self::Delete(deletion) => &deletion.name,
        }
    }
}

impl Question for Alter {
    type Answer = ();
    type Reply = Decoded<AlterUserScramCredentialsResponse>;

    const MAX_ITEMS: usize = 100;
    const IS_HELD: bool = true;

    fn check(&self) -> Result<(), Error> {
        check_length("a user's name", self.user())
    }

    fn api(&self) -> Api {
        Api::AlterUserScramCredentials
    }

    fn target(&self) -> Target<'_> {
        Target::Controller
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        self.user() == other.user()
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        let mut request = AlterUserScramCredentialsRequest::default();
        for item in draft.items {
            match item {
                Self::Set(upsertion) => request.upsertions.push(upsertion.clone()),
                Self::Delete(deletion) => request.deletions.push(deletion.clone()),
            }
        }
        encode(Api::AlterUserScramCredentials, &request, draft.version)
    }

    fn answer(&self, reply: &mut Self::Reply, _: usize) -> Result<(), Error> {
        let result = reply
            .message
            .results
            .iter()
            .find(|result| result.user.as_str() == self.user())
            .ok_or(LEFT_OUT)?;
        outcome(result.error_code, &result.error_message)
    }
}
