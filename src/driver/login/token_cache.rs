//! One token for all of a process's clients, fetched when a login needs it and never by a timer.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::string::{String, ToString};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};
use std::vec::Vec;

use super::Identity;
use crate::config::{FetchToken, OAuthToken};
use crate::driver::{clock, seed};
use crate::error::{Error, LoginError};
use crate::sasl::checked_token;
use crate::time::{Backoff, Instant, Random};

/// Between fetches, however many connections want one. A refused token counts as a failure.
const BACKOFF: Backoff = Backoff { first_ms: 1_000, max_ms: 10_000 };
/// A fetch that takes this long is given up on: it hangs, or its thread stayed behind in a `fork`.
const MAX_FETCH_MS: u32 = 120_000;
/// With less life than this a token would give a session too short to use, so a login waits for the next.
const MIN_LIFE_MS: u32 = 10_000;

static CACHES: Mutex<Vec<(Identity, Arc<TokenCache>)>> = Mutex::new(Vec::new());

pub(super) struct TokenCache {
    fetch: Arc<FetchToken>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    token: Option<Token>,
    /// Why the last fetch gave none.
    failure: Option<Error>,
    /// While a fetch runs, when to give up on it.
    fetching_until: Option<Instant>,
    /// How many have ended.
    fetches: u64,
    failures: u8,
    not_before: Instant,
    waiting: Vec<Waker>,
}

struct Token {
    value: Arc<str>,
    renew_at: Instant,
    expires_at: Instant,
    is_refused: bool,
}

/// A login's place in the wait for a token: the number of fetches that had ended when it began.
pub(super) type Ticket = Option<u64>;

impl TokenCache {
    /// The process's cache for `identity`. It outlives its clients for as long as its token is good.
    pub fn shared(identity: Identity, fetch: Arc<FetchToken>) -> Arc<Self> {
        let (mut caches, now) = (CACHES.lock().unwrap_or_else(PoisonError::into_inner), clock::instant());
        caches.retain(|(_, cache)| {
            Arc::strong_count(cache) > 1
                || cache.state().token.as_ref().is_some_and(|token| now < token.renew_at)
        });
        if let Some((_, cache)) = caches.iter().find(|(known, _)| *known == identity) {
            return cache.clone();
        }
        let cache = Arc::new(Self { fetch, state: Mutex::default() });
        caches.push((identity, cache.clone()));
        cache
    }

    pub fn poll(self: &Arc<Self>, ticket: &mut Ticket, waker: &Waker) -> Poll<Result<Arc<str>, Error>> {
        let (mut state, now) = (self.state(), clock::instant());
        let has_waited = state.fetches > *ticket.get_or_insert(state.fetches);
        let is_fresh = state.token.as_ref().is_some_and(|token| now < token.renew_at);
        let mut is_fetching = state.fetching_until.is_some_and(|until| now < until);
        if !is_fresh && !is_fetching && !has_waited && now >= state.not_before {
            self.start_fetch().map_err(|error| unavailable(&error.to_string()))?;
            state.fetching_until = Some(now + MAX_FETCH_MS);
            is_fetching = true;
        }
        let will_do = |token: &Token| is_fresh || (!token.is_refused && now + MIN_LIFE_MS < token.expires_at);
        if is_fetching && !has_waited && !state.token.as_ref().is_some_and(will_do) {
            if !state.waiting.iter().any(|known| known.will_wake(waker)) {
                state.waiting.push(waker.clone());
            }
            return Poll::Pending;
        }
        Poll::Ready(match (&state.token, &state.failure) {
            // While its server is down, a token serves to the end of its life.
            (Some(token), _) if now < token.expires_at && !token.is_refused => Ok(token.value.clone()),
            (_, Some(failure)) => Err(failure.clone()),
            // The broker has the last word on it.
            (Some(token), None) => Ok(token.value.clone()),
            (None, None) => Err(LoginError::NoToken.into()),
        })
    }

    /// Has the next login fetch another, unless one has replaced `value` already.
    pub fn note_refusal(&self, value: &Arc<str>) {
        let mut state = self.state();
        if let Some(token) = state.token.as_mut().filter(|token| Arc::ptr_eq(&token.value, value)) {
            token.renew_at = Instant::PAST;
            token.is_refused = true;
        }
    }

    fn start_fetch(self: &Arc<Self>) -> std::io::Result<()> {
        let cache = self.clone();
        let run = move || {
            // Its life counts from before the request, however long the answer took.
            let asked_at = clock::instant();
            let fetched = catch_unwind(AssertUnwindSafe(|| (cache.fetch)()));
            cache.finish_fetch(fetched.unwrap_or_else(|_| Err("its source panicked".into())), asked_at);
        };
        log::debug!("fetching a token");
        std::thread::Builder::new().name("pollka-token".into()).spawn(run).map(drop)
    }

    fn finish_fetch(&self, fetched: Result<OAuthToken, String>, asked_at: Instant) {
        let token = fetched.and_then(|OAuthToken { value, lifetime_ms }| {
            let after = |millis: u64| {
                Instant::from_millis(asked_at.millis_since(Instant::PAST).saturating_add(millis))
            };
            Ok(Token {
                value: checked_token(&value).map_err(|error| error.to_string())?.into(),
                // The broker ends a session with its token, and the connection logs in again at 70% of that.
                renew_at: after(lifetime_ms / 3 * 2),
                expires_at: after(lifetime_ms),
                is_refused: false,
            })
        });
        let mut state = self.state();
        if token.is_ok() && state.token.as_ref().is_none_or(|former| !former.is_refused) {
            state.failures = 0;
        }
        state.not_before = clock::instant() + BACKOFF.after_failure(&mut state.failures, &mut Random(seed()));
        state.failure = token.as_ref().err().map(|why| unavailable(why));
        state.token = token.ok().or(state.token.take());
        state.fetching_until = None;
        state.fetches += 1;
        let (waiting, failure) = (std::mem::take(&mut state.waiting), state.failure.clone());
        drop(state);
        failure.iter().for_each(|failure| log::warn!("{failure}"));
        waiting.into_iter().for_each(Waker::wake);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn unavailable(why: &str) -> Error {
    Error::from(LoginError::TokenUnavailable).with_detail(why)
}
