//! ACLs and the filters that find them. They are stored, and never enforced.

use std::ops::RangeInclusive;
use std::string::String;

use kafka_protocol::messages::DescribeAclsRequest;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;

// Kafka's numbers. In each of its four lists, 0 is unknown and 1 is any.
const ANY: i8 = 1;
const CLUSTER: i8 = 4;
const MATCH: i8 = 2;
const LITERAL: i8 = 3;
const PREFIXED: i8 = 4;
const RESOURCE_TYPES: RangeInclusive<i8> = 2..=7;
const OPERATIONS: RangeInclusive<i8> = 2..=15;
const PERMISSIONS: RangeInclusive<i8> = 2..=3;

/// The order of its fields sorts the ACLs of one resource together.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Acl {
    pub resource_type: i8,
    pub name: String,
    pub pattern_type: i8,
    pub principal: String,
    pub host: String,
    pub operation: i8,
    pub permission: i8,
}

impl Acl {
    /// Why Kafka would not store it.
    pub fn check(&self) -> Result<(), &'static str> {
        let is_specific = RESOURCE_TYPES.contains(&self.resource_type)
            && [LITERAL, PREFIXED].contains(&self.pattern_type)
            && OPERATIONS.contains(&self.operation)
            && PERMISSIONS.contains(&self.permission);
        if !is_specific {
            return Err("An ACL needs one resource type, pattern type, operation and permission type");
        }
        if self.resource_type == CLUSTER && self.name != "kafka-cluster" {
            return Err("The only valid name for the CLUSTER resource is kafka-cluster");
        }
        if self.name.is_empty() {
            return Err("Invalid empty resource name");
        }
        if !self.principal.contains(':') {
            return Err("A principal needs a type and a name, as in User:alice");
        }
        Ok(())
    }
}

/// `None` matches any text.
pub(super) struct Filter<'a> {
    resource_type: i8,
    name: Option<&'a str>,
    pattern_type: i8,
    principal: Option<&'a str>,
    host: Option<&'a str>,
    operation: i8,
    permission: i8,
}

impl Filter<'_> {
    pub fn check(&self) -> Result<(), &'static str> {
        let is_known = |code, known: RangeInclusive<i8>| code == ANY || known.contains(&code);
        let is_valid = is_known(self.resource_type, RESOURCE_TYPES)
            && is_known(self.pattern_type, MATCH..=PREFIXED)
            && is_known(self.operation, OPERATIONS)
            && is_known(self.permission, PERMISSIONS);
        if is_valid { Ok(()) } else { Err("The filter has an unknown element") }
    }

    pub fn matches(&self, acl: &Acl) -> bool {
        [ANY, acl.resource_type].contains(&self.resource_type)
            && [ANY, MATCH, acl.pattern_type].contains(&self.pattern_type)
            && [ANY, acl.operation].contains(&self.operation)
            && [ANY, acl.permission].contains(&self.permission)
            && self.principal.is_none_or(|principal| principal == acl.principal)
            && self.host.is_none_or(|host| host == acl.host)
            && self.name.is_none_or(|name| self.matches_name(name, acl))
    }

    /// `MATCH` finds every ACL that would apply to the name (KIP-290).
    fn matches_name(&self, name: &str, acl: &Acl) -> bool {
        match (self.pattern_type, acl.pattern_type) {
            (MATCH, PREFIXED) => name.starts_with(&acl.name),
            (MATCH, _) => acl.name == name || acl.name == "*",
            _ => acl.name == name,
        }
    }
}

/// Two requests carry a filter, in fields of the same names.
macro_rules! filter_from {
    ($request:ty) => {
        impl<'a> From<&'a $request> for Filter<'a> {
            fn from(request: &'a $request) -> Self {
                Self {
                    resource_type: request.resource_type_filter,
                    name: request.resource_name_filter.as_deref(),
                    pattern_type: request.pattern_type_filter,
                    principal: request.principal_filter.as_deref(),
                    host: request.host_filter.as_deref(),
                    operation: request.operation,
                    permission: request.permission_type,
                }
            }
        }
    };
}

filter_from!(DescribeAclsRequest);
filter_from!(DeleteAclsFilter);
