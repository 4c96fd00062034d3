//! One item's way to its broker: finding it, and backing off after a failure.

use super::links::{Destination, Links};
use super::question::{Target, is_retriable};
use super::routes::{Route, Routes};
use crate::error::{Error, ErrorKind};
use crate::time::Instant;

/// What an item's next request is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Way {
    Ask(Destination),
    FindLeader,
    #[cfg(feature = "groups")]
    FindCoordinator,
}

impl Way {
    pub fn destination(self) -> Destination {
        match self {
            Self::Ask(destination) => destination,
            _ => Destination::Any,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Attempt {
    route: Option<Route>,
    /// When the route is looked up again, if its broker is still out of reach.
    doubted_at: Option<Instant>,
    /// Until when a missing topic may be one that was just created.
    awaited_until: Option<Instant>,
    retry_at: Instant,
    failures: u8,
    refusal: Option<Error>,
}

impl Attempt {
    /// `None` while it backs off.
    pub fn way(&mut self, target: Target<'_>, links: &mut Links<'_, '_>, routes: &Routes) -> Option<Way> {
        if !links.has_reached(self.retry_at) {
            return None;
        }
        let lookup = match target {
            Target::Any => return Some(Way::Ask(Destination::Any)),
            Target::Controller => return Some(Way::Ask(Destination::Controller)),
            Target::Broker(node_id) => return Some(Way::Ask(Destination::Broker(node_id))),
            Target::Leader(..) => Way::FindLeader,
            #[cfg(feature = "groups")]
            Target::Coordinator(_) => Way::FindCoordinator,
        };
        self.route = self.route.or_else(|| routes.find(target));
        let Some(Route { node_id, .. }) = self.route else { return Some(lookup) };
        if !links.is_reachable(node_id) {
            let doubted_at = *self.doubted_at.get_or_insert_with(|| links.retry_at(&mut self.failures));
            if links.has_reached(doubted_at) {
                return Some(lookup);
            }
        }
        Some(Way::Ask(Destination::Broker(node_id)))
    }

    pub fn leader_epoch(&self) -> i32 {
        self.route.map_or(-1, |route| route.leader_epoch)
    }

    /// Takes the outcome of a lookup, and fails if another would not help.
    pub fn note_lookup(&mut self, found: Result<Route, Error>, links: &Links<'_, '_>) -> Result<(), Error> {
        self.doubted_at = None;
        let error = match found {
            Ok(route) => {
                self.route = Some(route);
                return Ok(());
            }
            Err(error) => error,
        };
        if matches!(error.kind(), ErrorKind::UnknownTopic | ErrorKind::NoPartitions) {
            let until = *self.awaited_until.get_or_insert(links.now() + links.topic_wait_ms());
            if links.now() >= until {
                return Err(error);
            }
        } else if !is_retriable(&error) {
            return Err(error);
        }
        self.back_off(error, links);
        Ok(())
    }

    pub fn back_off(&mut self, error: Error, links: &Links<'_, '_>) {
        log::debug!("an admin request will be repeated: {error}");
        self.route = None;
        self.doubted_at = None;
        self.retry_at = links.retry_at(&mut self.failures);
        self.refusal = Some(error).filter(|error| error.kind() != ErrorKind::NoAnswer);
    }

    /// What stood in the way when the call's time ran out.
    pub fn obstacle(&self, target: Target<'_>, links: &Links<'_, '_>) -> Error {
        let node_id = match target {
            Target::Broker(node_id) => Some(node_id),
            _ => self.route.map(|route| route.node_id),
        };
        links.obstacle(node_id, self.refusal.clone())
    }
}
