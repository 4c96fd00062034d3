//! ACLs, and the filters that pick them.

use alloc::string::String;
use core::fmt;

/// An enum with Kafka's codes, and its names in lower case.
macro_rules! coded {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $code:literal $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$about])* $variant = $code,)*
            /// One that a newer broker has, and pollka has no name for.
            Unknown = 0,
        }

        impl $name {
            /// All but `Unknown`.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Kafka's name for it, in lower case and with hyphens.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                    Self::Unknown => "unknown",
                }
            }

            pub(super) fn from_code(code: i8) -> Self {
                Self::ALL.iter().copied().find(|&known| known as i8 == code).unwrap_or(Self::Unknown)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

coded! {
    /// The kind of thing that an ACL is about.
    AclResource {
        /// A topic.
        Topic = 2 "topic",
        /// A group.
        Group = 3 "group",
        /// The cluster, whose name is always `kafka-cluster`.
        Cluster = 4 "cluster",
        /// A transactional id.
        TransactionalId = 5 "transactional-id",
        /// A delegation token.
        DelegationToken = 6 "delegation-token",
        /// A user, for whom tokens are made.
        User = 7 "user",
    }
}

coded! {
    /// How an ACL's name is compared.
    AclPattern {
        /// It is the whole name, or `*` for every name.
        Literal = 3 "literal",
        /// It is the start of the name.
        Prefixed = 4 "prefixed",
    }
}

coded! {
    /// What an ACL allows or denies.
    AclOperation {
        /// Every operation.
        All = 2 "all",
        /// Fetching from a topic, or being a member of a group.
        Read = 3 "read",
        /// Producing.
        Write = 4 "write",
        /// Creating topics.
        Create = 5 "create",
        /// Deleting topics, records or groups.
        Delete = 6 "delete",
        /// Adding partitions, or changing ACLs and users.
        Alter = 7 "alter",
        /// Seeing metadata and offsets.
        Describe = 8 "describe",
        /// What brokers ask of each other.
        ClusterAction = 9 "cluster-action",
        /// Reading configs.
        DescribeConfigs = 10 "describe-configs",
        /// Changing configs.
        AlterConfigs = 11 "alter-configs",
        /// Producing idempotently, before Kafka 2.8.
        IdempotentWrite = 12 "idempotent-write",
        /// Creating delegation tokens.
        CreateTokens = 13 "create-tokens",
        /// Seeing delegation tokens.
        DescribeTokens = 14 "describe-tokens",
        /// Taking part in a two-phase commit.
        TwoPhaseCommit = 15 "two-phase-commit",
    }
}

coded! {
    /// Whether an ACL allows or denies. A denial wins.
    AclPermission {
        /// It denies.
        Deny = 2 "deny",
        /// It allows.
        Allow = 3 "allow",
    }
}

/// A rule that allows or denies one operation.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Acl {
    /// The kind of thing that it is about.
    pub resource: AclResource,
    /// That thing's name.
    pub name: String,
    /// How the name is compared.
    pub pattern: AclPattern,
    /// Whom it is for, such as `User:alice` or `User:*`.
    pub principal: String,
    /// The IP address that they connect from, or `*`.
    pub host: String,
    /// What they do.
    pub operation: AclOperation,
    /// Whether they may.
    pub permission: AclPermission,
}

impl Acl {
    /// Allows an operation on the thing with exactly this name, from any host.
    pub fn allow(principal: &str, operation: AclOperation, resource: AclResource, name: &str) -> Self {
        Self {
            resource,
            name: name.into(),
            pattern: AclPattern::Literal,
            principal: principal.into(),
            host: "*".into(),
            operation,
            permission: AclPermission::Allow,
        }
    }
}

/// Picks the ACLs that equal it in each field that is set. The default picks all of them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AclFilter {
    /// The kind of thing.
    pub resource: Option<AclResource>,
    /// The name as the ACL has it: `*` picks only ACLs whose name is `*`.
    pub name: Option<String>,
    /// How the ACL's name is compared.
    pub pattern: Option<AclPattern>,
    /// In place of `pattern`, picks the ACLs that apply to the thing called `name`, by any kind of pattern.
    pub matches_name: bool,
    /// The principal.
    pub principal: Option<String>,
    /// The host.
    pub host: Option<String>,
    /// The operation.
    pub operation: Option<AclOperation>,
    /// The permission.
    pub permission: Option<AclPermission>,
}

/// Picks that ACL alone.
impl From<Acl> for AclFilter {
    fn from(acl: Acl) -> Self {
        Self {
            resource: Some(acl.resource),
            name: Some(acl.name),
            pattern: Some(acl.pattern),
            matches_name: false,
            principal: Some(acl.principal),
            host: Some(acl.host),
            operation: Some(acl.operation),
            permission: Some(acl.permission),
        }
    }
}
