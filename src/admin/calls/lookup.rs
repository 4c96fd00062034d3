//! Finding the leaders of partitions, and the coordinator of a group.

use alloc::boxed::Box;
use alloc::collections::BTreeSet;

use super::metadata::MetadataReply;
use crate::admin::question::{Body, LEFT_OUT, Reply, Target};
use crate::admin::routes::Route;
use crate::error::Error;
use crate::wire::{Api, requests};

pub(in crate::admin) enum Lookup {
    Leaders(MetadataReply),
    #[cfg(feature = "groups")]
    Coordinator(coordinator::CoordinatorReply),
}

impl Lookup {
    /// Whether the request that finds `first` can find `other` too.
    pub fn covers(first: Target<'_>, other: Target<'_>) -> bool {
        match (first, other) {
            #[cfg(feature = "groups")]
            (Target::Coordinator(first), Target::Coordinator(other)) => first == other,
            _ => true,
        }
    }

    pub fn start<'a>(targets: impl Iterator<Item = Target<'a>>) -> (Self, Api, Body<'a>) {
        let mut topics = BTreeSet::<&str>::new();
        for target in targets {
            match target {
                Target::Leader(topic, _) => drop(topics.insert(topic)),
                #[cfg(feature = "groups")]
                Target::Coordinator(group) => {
                    let lookup = Self::Coordinator(coordinator::CoordinatorReply::new(group));
                    let body: Body<'a> = Box::new(|w| requests::find_coordinator(w, group));
                    return (lookup, Api::FindCoordinator, body);
                }
                _ => {}
            }
        }
        let body: Body<'a> = Box::new(move |w| requests::metadata(w, Some(topics.iter().copied()), false));
        (Self::Leaders(MetadataReply::default()), Api::Metadata, body)
    }

    pub fn reply(&mut self) -> &mut dyn Reply {
        match self {
            Self::Leaders(reply) => reply,
            #[cfg(feature = "groups")]
            Self::Coordinator(reply) => reply,
        }
    }

    pub fn route(&self, target: Target<'_>) -> Result<Route, Error> {
        match (self, target) {
            (Self::Leaders(reply), Target::Leader(topic, partition)) => reply.leader(topic, partition),
            #[cfg(feature = "groups")]
            (Self::Coordinator(reply), _) => Ok(reply.route()),
            _ => Err(LEFT_OUT.into()),
        }
    }
}

#[cfg(feature = "groups")]
mod coordinator {
    use alloc::string::String;

    use crate::admin::question::{Ending, Reply, verdict};
    use crate::admin::routes::{Route, Routes};
    use crate::error::{Error, ErrorCode};
    use crate::wire::fields;

    pub(in crate::admin) struct CoordinatorReply {
        group: String,
        node_id: i32,
    }

    impl CoordinatorReply {
        pub fn new(group: &str) -> Self {
            Self { group: group.into(), node_id: -1 }
        }

        pub fn route(&self) -> Route {
            Route { node_id: self.node_id, leader_epoch: -1 }
        }
    }

    impl Reply for CoordinatorReply {
        fn finish(&mut self, ending: &Ending<'_>) -> Result<(), Error> {
            verdict(ending.fields.error())?;
            self.node_id = ending.fields.get(fields::find_coordinator::NODE_ID);
            verdict((self.node_id < 0).then_some(ErrorCode::COORDINATOR_NOT_AVAILABLE))
        }

        fn teach(&self, routes: &mut Routes) {
            routes.set_coordinator(&self.group, self.route());
        }
    }
}
