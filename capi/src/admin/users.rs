//! Describing and altering users' SCRAM credentials.

use std::ffi::{c_char, c_int};

use pollka::core::ScramHash;
use pollka::{NewScramCredential, ScramUser};

use super::descriptions::Names;
use super::options::Options;
use super::requests::{Asking, Fallible, Items, Request, Verdict, invalid, items};
use crate::code::Code;
use crate::error::Error;
use crate::event::{Kind, Taken};
use crate::ffi::{Many, Opaque, Out, Text, destroyers, getters};
use crate::handle::Handle;
use crate::queue::QueueRef;

const RESOURCE_NOT_FOUND: Code = Code(91);
const UNSUPPORTED_SASL_MECHANISM: Code = Code(33);
const MECHANISMS: [(c_int, ScramHash); 2] = [(1, ScramHash::Sha256), (2, ScramHash::Sha512)];

struct User {
    verdict: Verdict,
    credentials: Items<(ScramHash, u32)>,
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_DescribeUserScramCredentials(
    handle: &Handle,
    names: Many<Text>,
    count: usize,
    options: Option<&Options>,
    queue: &QueueRef,
) {
    let names = Names::new(names, count);
    Request(handle, options, queue).run(Kind::DescribeUserScramCredentials, move |asking| {
        let users: Vec<ScramUser> = asking.one(|admin, ms| admin.submit_list_scram_users(ms))?;
        let names = if count == 0 { users.iter().map(|user| &*user.name).collect() } else { names.list() };
        let describe = |name: &str| {
            let found = users.iter().find(|user| user.name == name).ok_or_else(|| RESOURCE_NOT_FOUND.into());
            let credentials = found.iter().flat_map(|user| user.credentials.iter().copied()).collect();
            User { verdict: Verdict::new(name, &found), credentials }
        };
        Ok(Items::from_iter(names.into_iter().map(describe)))
    });
}

#[derive(Clone)]
struct Alteration {
    user: String,
    mechanism: c_int,
    /// The password and the iterations, unless the credential is to be deleted.
    secret: Option<(Vec<u8>, i32)>,
}

impl Alteration {
    fn apply(&self, asking: &mut Asking<'_>) -> Fallible<Fallible<()>> {
        let Some(&(_, hash)) = MECHANISMS.iter().find(|known| known.0 == self.mechanism) else {
            return Ok(Err(UNSUPPORTED_SASL_MECHANISM.into()));
        };
        let Some((password, iterations)) = &self.secret else {
            return asking
                .alone(|admin, ms| admin.submit_delete_scram_credentials(&[(&self.user, hash)], ms));
        };
        let Ok(password) = str::from_utf8(password) else {
            return Ok(Err(invalid("the password is not UTF-8")));
        };
        let mut credential = NewScramCredential::new(&self.user, hash, password);
        credential.iterations = u32::try_from(*iterations).unwrap_or(0);
        asking.alone(|admin, ms| admin.submit_set_scram_credentials(&[credential], ms))
    }
}

/// The salt is always a random one, which no login can tell from the caller's.
#[unsafe(no_mangle)]
extern "C" fn rd_kafka_UserScramCredentialUpsertion_new(
    user: Text,
    mechanism: c_int,
    iterations: i32,
    password: Many<u8>,
    len: usize,
    _salt: Opaque,
    _: usize,
) -> Box<Alteration> {
    Box::new(Alteration {
        user: user.text().into(),
        mechanism,
        secret: Some((password.slice(len).to_vec(), iterations)),
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_UserScramCredentialDeletion_new(user: Text, mechanism: c_int) -> Box<Alteration> {
    Box::new(Alteration { user: user.text().into(), mechanism, secret: None })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_AlterUserScramCredentials(
    handle: &Handle,
    alterations: Many<&Alteration>,
    count: usize,
    options: Option<&Options>,
    queue: &QueueRef,
) {
    let alterations: Vec<Alteration> = alterations.slice(count).iter().copied().cloned().collect();
    Request(handle, options, queue).run(Kind::AlterUserScramCredentials, move |asking| {
        // A user has one result, however many of its credentials change.
        let mut results: Vec<(&str, Fallible<()>)> = Vec::new();
        for alteration in &alterations {
            match results.iter_mut().find(|(user, _)| *user == alteration.user) {
                Some((_, Err(_))) => {}
                Some((_, result)) => *result = alteration.apply(asking)?,
                None => results.push((&alteration.user, alteration.apply(asking)?)),
            }
        }
        Ok(Items::from_iter(results.iter().map(|(user, result)| Verdict::new(user, result))))
    });
}

destroyers! { Alteration: rd_kafka_UserScramCredentialAlteration_destroy rd_kafka_UserScramCredentialAlteration_destroy_array; }

getters! {
    rd_kafka_DescribeUserScramCredentials_result_descriptions(taken: Taken, count: Out<usize>) -> *const Box<User> = items(taken, count);
    rd_kafka_UserScramCredentialsDescription_user(user: User) -> *const c_char = user.verdict.name.as_ptr();
    rd_kafka_UserScramCredentialsDescription_error(user: User) -> Option<&Error> = user.verdict.error.as_deref();
    rd_kafka_UserScramCredentialsDescription_scramcredentialinfo_count(user: User) -> usize = user.credentials.len();
    rd_kafka_UserScramCredentialsDescription_scramcredentialinfo(user: User, index: usize) -> Option<&(ScramHash, u32)> =
        user.credentials.get(index);
    rd_kafka_ScramCredentialInfo_mechanism(credential: (ScramHash, u32)) -> c_int =
        MECHANISMS.iter().find(|known| known.1 == credential.0).map_or(0, |known| known.0);
    rd_kafka_ScramCredentialInfo_iterations(credential: (ScramHash, u32)) -> i32 = credential.1 as i32;
    rd_kafka_AlterUserScramCredentials_result_responses(taken: Taken, count: Out<usize>) -> *const Box<Verdict> = items(taken, count);
    rd_kafka_AlterUserScramCredentials_result_response_user(result: Verdict) -> *const c_char = result.name.as_ptr();
    rd_kafka_AlterUserScramCredentials_result_response_error(result: Verdict) -> Option<&Error> = result.error.as_deref();
}
