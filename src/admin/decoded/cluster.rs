//! Describing the cluster (KIP-700).

use alloc::string::String;
use alloc::vec::Vec;

use kafka_protocol::messages::describe_cluster_response::DescribeClusterBroker;
use kafka_protocol::messages::{DescribeClusterRequest, DescribeClusterResponse};

use super::{Decoded, encode, outcome, owned};
use crate::address::Address;
use crate::admin::Step;
use crate::admin::question::{Body, Draft, Question, Target};
use crate::cluster::BAD_ADDRESS;
use crate::error::Error;
use crate::wire::Api;

/// A cluster and its live brokers.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClusterInfo {
    /// Its id.
    pub id: String,
    /// The id of a broker that takes administrative requests.
    pub controller: Option<i32>,
    /// The live brokers, by id.
    pub brokers: Vec<ClusterBroker>,
}

/// A broker, with its rack.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClusterBroker {
    /// Its id.
    pub id: i32,
    /// The address that it advertises to this client.
    pub address: Address,
    /// Its `broker.rack`.
    pub rack: Option<String>,
}

pub(crate) fn describe() -> Step<ClusterInfo> {
    Step::one(Describe)
}

struct Describe;

impl Question for Describe {
    type Answer = ClusterInfo;
    type Reply = Decoded<DescribeClusterResponse>;

    fn api(&self) -> Api {
        Api::DescribeCluster
    }

    fn target(&self) -> Target<'_> {
        Target::Any
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        encode(Api::DescribeCluster, &DescribeClusterRequest::default(), draft.version)
    }

    fn answer(&self, reply: &mut Self::Reply, _: usize) -> Result<ClusterInfo, Error> {
        let reply = &reply.message;
        outcome(reply.error_code, &reply.error_message)?;
        let mut brokers = reply.brokers.iter().map(broker).collect::<Result<Vec<_>, _>>()?;
        brokers.sort_unstable_by_key(|broker| broker.id);
        let controller = Some(reply.controller_id.0).filter(|&id| id >= 0);
        Ok(ClusterInfo { id: owned(&reply.cluster_id), controller, brokers })
    }
}

fn broker(broker: &DescribeClusterBroker) -> Result<ClusterBroker, Error> {
    let port = u16::try_from(broker.port).unwrap_or(0);
    if port == 0 || !Address::is_legal_host(&broker.host) {
        return Err(BAD_ADDRESS.into());
    }
    let address = Address::new(&broker.host, port);
    Ok(ClusterBroker { id: broker.broker_id.0, address, rack: broker.rack.as_ref().map(owned) })
}
