//! GSSAPI with Kerberos (RFC 4752), through the system's library.

mod gssapi;

use std::boxed::Box;
use std::format;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::string::{String, ToString};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};
use std::vec::Vec;

use self::gssapi::{Context, Gssapi};
use crate::address::Address;
use crate::config::{SaslExchange, SaslMechanism, Settings, invalid, quotable};
use crate::error::{Error, LoginError};

/// Active Directory's tickets list a user's groups, and reach 48,000 bytes.
const MAX_TICKET_BYTES: usize = 49_152;
/// In the last exchange, the bit for "no security layer". Kafka has none, and leaves that to TLS.
const NO_SECURITY_LAYER: u8 = 1;

/// Logins ask the KDC one at a time, so that the first one's tickets serve the rest.
static ASKING: Mutex<()> = Mutex::new(());

#[derive(Clone)]
pub(super) struct Kerberos {
    library: &'static Gssapi,
    service: String,
    principal: Option<String>,
    /// In the order in which they are tried.
    sources: Vec<Source>,
}

/// Where tickets come from.
#[derive(Clone)]
struct Source {
    keytab: Option<String>,
    /// `None` is the system's.
    cache: Option<String>,
}

struct Exchange {
    kerberos: Kerberos,
    target: String,
    stage: Mutex<Stage>,
}

/// `None` once the login is complete.
type Message = Option<Vec<u8>>;
type Opening = Result<(Context, Vec<u8>), String>;

enum Stage {
    Unstarted,
    /// A thread is getting the ticket, which may take a visit to the KDC.
    Opening(Arc<Mutex<Option<Opening>>>),
    /// The broker has the ticket, and must prove that it could read it.
    Presented(Context),
    /// The broker is about to offer its security layers.
    Established(Context),
    Complete,
}

impl Kerberos {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        if settings.sasl_username.is_some() || settings.sasl_password.is_some() {
            return Err(invalid("GSSAPI takes a ticket, and would ignore sasl.username and sasl.password"));
        }
        let (principal, cache) = (settings.kerberos_principal.clone(), &settings.kerberos_ticket_cache);
        let mut sources = Vec::new();
        if cache.is_some() || settings.kerberos_keytab.is_none() {
            sources.push(Source { keytab: None, cache: cache.clone().filter(|cache| cache != "default") });
        }
        if let Some(keytab) = &settings.kerberos_keytab {
            let path = ["FILE:", "file://", "file:"].iter().find_map(|start| keytab.strip_prefix(start));
            let path = path.unwrap_or(keytab);
            // The process's clients share these tickets, and the user's own cache is left alone.
            let name = BuildHasherDefault::<DefaultHasher>::new().hash_one((&principal, path));
            match std::fs::File::open(path) {
                Ok(_) => sources.push(Source {
                    keytab: Some(path.into()),
                    cache: Some(format!("MEMORY:pollka-{name:x}")),
                }),
                Err(error) if sources.is_empty() => {
                    return Err(invalid(format_args!("sasl.kerberos.keytab {}: {error}", quotable(path))));
                }
                Err(error) => log::warn!("sasl.kerberos.keytab {}: {error}", quotable(path)),
            }
        }
        let library = Gssapi::load().map_err(|why| {
            invalid(format_args!(
                "Kerberos needs MIT's GSSAPI library, which is libgssapi-krb5-2 in Debian: {why}"
            ))
        })?;
        Ok(Self { library, service: settings.kerberos_service_name(), principal, sources })
    }

    /// It blocks. With a keytab, the library gets new tickets once half of their life has passed.
    fn open(&self, target: &str) -> Opening {
        let untried = Err(String::new());
        self.sources
            .iter()
            .fold(untried, |opening, source| opening.or_else(|_| self.open_from(source, target)))
    }

    fn open_from(&self, Source { keytab, cache }: &Source, target: &str) -> Opening {
        let credential =
            self.library.credential(self.principal.as_deref(), keytab.as_deref(), cache.as_deref());
        let user = self.principal.as_deref().unwrap_or("this user");
        let credential = credential.map_err(|why| match keytab {
            Some(_) => format!(
                "no ticket as {user}: check that its keytab has a key for it, krb5.conf, and this machine's clock ({why})"
            ),
            None => format!("no ticket as {user}: {why}: run kinit, or set sasl.kerberos.keytab"),
        })?;
        let mut context = Context::new(credential, target)?;
        let ticket = context.step(&[]).map_err(|why| format!("no ticket for {target}: {why}"))?;
        Ok((context, ticket))
    }
}

impl SaslMechanism for Kerberos {
    fn name(&self) -> &str {
        "GSSAPI"
    }

    fn start(&self, broker: &Address) -> Box<dyn SaslExchange> {
        let target = format!("{}@{}", self.service, broker.host());
        Box::new(Exchange { kerberos: self.clone(), target, stage: Mutex::new(Stage::Unstarted) })
    }

    fn max_message_bytes(&self) -> usize {
        MAX_TICKET_BYTES
    }
}

impl Exchange {
    fn step(&self, stage: Stage, challenge: &[u8], waker: &Waker) -> Result<(Stage, Poll<Message>), String> {
        let says = |stage, message| Ok((stage, Poll::Ready(Some(message))));
        match stage {
            Stage::Unstarted => Ok((self.start_opening(waker.clone())?, Poll::Pending)),
            Stage::Opening(slot) => {
                let opened = lock(&slot).take().transpose()?;
                match opened {
                    Some((context, ticket)) => says(Stage::Presented(context), ticket),
                    None => Ok((Stage::Opening(slot), Poll::Pending)),
                }
            }
            Stage::Presented(mut context) => {
                let answer = context
                    .step(challenge)
                    .map_err(|why| format!("the broker did not prove itself: {why}"))?;
                if !context.is_mutual() {
                    return Err("the broker did not prove itself".into());
                }
                says(Stage::Established(context), answer)
            }
            Stage::Established(mut context) => {
                if context.unwrap(challenge)?.first().is_none_or(|layers| layers & NO_SECURITY_LAYER == 0) {
                    return Err("the broker demands a security layer, which Kafka does not have".into());
                }
                says(Stage::Complete, context.wrap(&[NO_SECURITY_LAYER, 0, 0, 0])?)
            }
            Stage::Complete => Ok((Stage::Complete, Poll::Ready(None))),
        }
    }

    fn start_opening(&self, waker: Waker) -> Result<Stage, String> {
        let slot = Arc::new(Mutex::new(None));
        let (kerberos, target, awaited) = (self.kerberos.clone(), self.target.clone(), Arc::downgrade(&slot));
        let run = move || {
            let _turn = lock(&ASKING);
            // Its connection may have given up meanwhile, and a silent KDC must not make threads pile up.
            let Some(slot) = awaited.upgrade() else { return };
            let opening = kerberos.open(&target);
            *lock(&slot) = Some(opening);
            waker.wake();
        };
        std::thread::Builder::new()
            .name("pollka-kerberos".into())
            .spawn(run)
            .map_err(|error| error.to_string())?;
        Ok(Stage::Opening(slot))
    }
}

impl SaslExchange for Exchange {
    fn respond(&mut self, challenge: &[u8], waker: &Waker) -> Poll<Result<Option<Vec<u8>>, Error>> {
        let stage = std::mem::replace(&mut *lock(&self.stage), Stage::Unstarted);
        let (next, message) = self
            .step(stage, challenge, waker)
            .map_err(|why| Error::from(LoginError::Kerberos).with_detail(why))?;
        *lock(&self.stage) = next;
        message.map(Ok)
    }

    fn refused(&mut self, reason: &str) -> Error {
        let remedy = "check sasl.kerberos.service.name, the broker's keytab, and both clocks";
        Error::from(LoginError::Refused).with_detail(format_args!("{reason}: {remedy}"))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
