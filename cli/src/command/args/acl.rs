//! The arguments of `pollka acl`.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args, Subcommand};
use pollka::AclOperation;

use super::Client;

const EXAMPLES: &str = "\
Examples:
  # Let a user write to every topic whose name starts with sensors.
  pollka acl create -b broker:9092 --principal User:gateway --operation write -t sensors. --prefixed
  # Let another read a topic in a group
  pollka acl create -b broker:9092 --principal User:worker --operation read -t jobs -G workers
  # Every rule, and those of one user
  pollka acl list -b broker:9092
  pollka acl list -b broker:9092 --principal User:worker
  # Take a rule back, with the flags that created it
  pollka acl delete -b broker:9092 --principal User:worker --operation read -t jobs";

#[derive(Subcommand)]
#[command(after_help = EXAMPLES)]
pub enum Acl {
    /// List the ACLs that agree with every flag that is given
    #[command(after_help = EXAMPLES)]
    List(ListAcls),
    /// Create an ACL for each operation on each resource
    #[command(after_help = EXAMPLES)]
    Create(ChangeAcls),
    /// Delete the ACLs that `create` makes from the same flags
    #[command(after_help = EXAMPLES)]
    Delete(ChangeAcls),
}

#[derive(Args)]
pub struct ListAcls {
    #[command(flatten)]
    pub rules: Rules,

    /// Print one line of JSON instead of a table
    #[arg(short = 'J', long)]
    pub json: bool,

    #[command(flatten)]
    pub client: Client,
}

#[derive(Args)]
#[command(mut_arg("principal", |arg| arg.required(true)), mut_arg("operations", |arg| arg.required(true)))]
#[command(group = ArgGroup::new("resource").args(["topics", "groups", "transactional_ids", "cluster"]).multiple(true).required(true))]
pub struct ChangeAcls {
    #[command(flatten)]
    pub rules: Rules,

    #[command(flatten)]
    pub client: Client,
}

#[derive(Args)]
pub struct Rules {
    /// Whom it is for, such as User:alice or User:*
    #[arg(long)]
    pub principal: Option<String>,

    /// What they do; it may repeat
    #[arg(long = "operation", value_name = "OPERATION", value_delimiter = ',', value_parser = operation())]
    pub operations: Vec<AclOperation>,

    /// A topic, or * for all; it may repeat
    #[arg(short, long = "topic", value_name = "TOPIC")]
    pub topics: Vec<String>,

    /// A group, or * for all; it may repeat
    #[arg(short = 'G', long = "group", value_name = "GROUP")]
    pub groups: Vec<String>,

    /// A transactional id, or * for all; it may repeat
    #[arg(long = "transactional-id", value_name = "ID")]
    pub transactional_ids: Vec<String>,

    /// The cluster itself
    #[arg(long, conflicts_with = "prefixed")]
    pub cluster: bool,

    /// The names are the starts of names
    #[arg(long)]
    pub prefixed: bool,

    /// The IP address that they connect from [default: any]
    #[arg(long)]
    pub host: Option<String>,

    /// Deny instead of allow
    #[arg(long)]
    pub deny: bool,
}

fn operation() -> impl TypedValueParser<Value = AclOperation> {
    let all = || AclOperation::ALL.iter().copied();
    PossibleValuesParser::new(all().map(AclOperation::name))
        .try_map(move |name| all().find(|operation| operation.name() == name).ok_or("no such operation"))
}
