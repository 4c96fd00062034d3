//! Creating, listing and deleting ACLs.

use alloc::vec::Vec;

use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::{
    CreateAclsRequest, CreateAclsResponse, DeleteAclsRequest, DeleteAclsResponse, DescribeAclsRequest,
    DescribeAclsResponse,
};

use super::acl_types::{Acl, AclFilter, AclOperation, AclPattern, AclPermission, AclResource};
use super::{Decoded, encode, outcome, owned, text};
use crate::admin::question::{Body, Draft, LEFT_OUT, Question, Target, check_length, invalid, too_large};
use crate::admin::{Results, Step};
use crate::error::Error;
use crate::wire::Api;

/// What each of a filter's codes is when it is not set.
const ANY: i8 = 1;
const MATCH: i8 = 2;
const UNKNOWN: i8 = 0;

pub(crate) fn create(acls: &[Acl]) -> Step<Results<()>> {
    Step::each(acls.iter().map(|acl| Create(encodable(&acl.clone().into()))))
}

pub(crate) fn list(filter: &AclFilter) -> Step<Vec<Acl>> {
    Step::one(List(encodable(filter)))
}

pub(crate) fn delete(filters: &[AclFilter]) -> Step<Results<Vec<Acl>>> {
    Step::each(filters.iter().map(|filter| Delete(encodable(filter))))
}

/// All three requests have these fields.
fn encodable(filter: &AclFilter) -> DeleteAclsFilter {
    DeleteAclsFilter::default()
        .with_resource_type_filter(filter.resource.map_or(ANY, |resource| resource as i8))
        .with_resource_name_filter(filter.name.as_deref().map(text))
        .with_pattern_type_filter(if filter.matches_name {
            MATCH
        } else {
            filter.pattern.map_or(ANY, |pattern| pattern as i8)
        })
        .with_principal_filter(filter.principal.as_deref().map(text))
        .with_host_filter(filter.host.as_deref().map(text))
        .with_operation(filter.operation.map_or(ANY, |operation| operation as i8))
        .with_permission_type(filter.permission.map_or(ANY, |permission| permission as i8))
}

fn check(fields: &DeleteAclsFilter) -> Result<(), Error> {
    let codes =
        [fields.resource_type_filter, fields.pattern_type_filter, fields.operation, fields.permission_type];
    // A broker hangs up on such a request.
    if codes.contains(&UNKNOWN) {
        return Err(invalid("an ACL or a filter cannot have a field that is `Unknown`"));
    }
    let texts = [&fields.resource_name_filter, &fields.principal_filter, &fields.host_filter];
    texts.into_iter().flatten().try_for_each(|text| check_length("an ACL's name, principal or host", text))
}

struct Create(DeleteAclsFilter);

impl Question for Create {
    type Answer = ();
    type Reply = Decoded<CreateAclsResponse>;

    const MAX_ITEMS: usize = 500;
    const IS_HELD: bool = true;

    fn check(&self) -> Result<(), Error> {
        // A broker fails the whole request for one of these, and does not say why.
        if !self.0.principal_filter.as_deref().is_some_and(|principal| principal.contains(':')) {
            return Err(invalid("an ACL's principal needs its type, as in User:alice"));
        }
        check(&self.0)
    }

    fn api(&self) -> Api {
        Api::CreateAcls
    }

    fn target(&self) -> Target<'_> {
        Target::Any
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        let creations = draft.items.iter().map(|Self(fields)| {
            AclCreation::default()
                .with_resource_type(fields.resource_type_filter)
                .with_resource_name(fields.resource_name_filter.clone().unwrap_or_default())
                .with_resource_pattern_type(fields.pattern_type_filter)
                .with_principal(fields.principal_filter.clone().unwrap_or_default())
                .with_host(fields.host_filter.clone().unwrap_or_default())
                .with_operation(fields.operation)
                .with_permission_type(fields.permission_type)
        });
        encode(
            Api::CreateAcls,
            &CreateAclsRequest::default().with_creations(creations.collect()),
            draft.version,
        )
    }

    fn answer(&self, reply: &mut Self::Reply, index: usize) -> Result<(), Error> {
        let result = reply.message.results.get(index).ok_or(LEFT_OUT)?;
        outcome(result.error_code, &result.error_message)
    }
}

struct List(DeleteAclsFilter);

impl Question for List {
    type Answer = Vec<Acl>;
    type Reply = Decoded<DescribeAclsResponse>;

    fn check(&self) -> Result<(), Error> {
        check(&self.0)
    }

    fn api(&self) -> Api {
        Api::DescribeAcls
    }

    fn target(&self) -> Target<'_> {
        Target::Any
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        let fields = draft.items[0].0.clone();
        let request = DescribeAclsRequest::default()
            .with_resource_type_filter(fields.resource_type_filter)
            .with_resource_name_filter(fields.resource_name_filter)
            .with_pattern_type_filter(fields.pattern_type_filter)
            .with_principal_filter(fields.principal_filter)
            .with_host_filter(fields.host_filter)
            .with_operation(fields.operation)
            .with_permission_type(fields.permission_type);
        encode(Api::DescribeAcls, &request, draft.version)
    }

    fn answer(&self, reply: &mut Self::Reply, _: usize) -> Result<Vec<Acl>, Error> {
        outcome(reply.message.error_code, &reply.message.error_message)?;
        let mut acls = Vec::new();
        let mut copied_bytes = 0;
        for resource in &reply.message.resources {
            for entry in &resource.acls {
                // The reply has each name once, and the answer has it for each ACL.
                copied_bytes += resource.resource_name.len();
                if copied_bytes > reply.max_bytes / 2 {
                    return Err(too_large(reply.max_bytes));
                }
                acls.push(Acl {
                    resource: AclResource::from_code(resource.resource_type),
                    name: owned(&resource.resource_name),
                    pattern: AclPattern::from_code(resource.pattern_type),
                    principal: owned(&entry.principal),
                    host: owned(&entry.host),
                    operation: AclOperation::from_code(entry.operation),
                    permission: AclPermission::from_code(entry.permission_type),
                });
            }
        }
        acls.sort_unstable();
        Ok(acls)
    }
}

struct Delete(DeleteAclsFilter);

impl Question for Delete {
    type Answer = Vec<Acl>;
    type Reply = Decoded<DeleteAclsResponse>;

    const MAX_ITEMS: usize = 100;
    const IS_HELD: bool = true;

    fn check(&self) -> Result<(), Error> {
        check(&self.0)
    }

    fn api(&self) -> Api {
        Api::DeleteAcls
    }

    fn target(&self) -> Target<'_> {
        Target::Any
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        let filters = draft.items.iter().map(|item| item.0.clone());
        encode(Api::DeleteAcls, &DeleteAclsRequest::default().with_filters(filters.collect()), draft.version)
    }

    fn answer(&self, reply: &mut Self::Reply, index: usize) -> Result<Vec<Acl>, Error> {
        let result = reply.message.filter_results.get(index).ok_or(LEFT_OUT)?;
        outcome(result.error_code, &result.error_message)?;
        let mut acls = Vec::new();
        for deleted in &result.matching_acls {
            outcome(deleted.error_code, &deleted.error_message)?;
            acls.push(Acl {
                resource: AclResource::from_code(deleted.resource_type),
                name: owned(&deleted.resource_name),
                pattern: AclPattern::from_code(deleted.pattern_type),
                principal: owned(&deleted.principal),
                host: owned(&deleted.host),
                operation: AclOperation::from_code(deleted.operation),
                permission: AclPermission::from_code(deleted.permission_type),
            });
        }
        acls.sort_unstable();
        Ok(acls)
    }
}
