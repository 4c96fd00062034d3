//! Creating, listing and deleting ACLs. The header's numbers are those of Kafka's protocol.

use std::ffi::{CStr, CString, c_char, c_int};

use pollka::{Acl, AclFilter, AclOperation, AclPattern, AclPermission, AclResource};

use super::options::Options;
use super::requests::{Fallible, Items, Request, Verdict, invalid, items, name_in};
use crate::error::Error;
use crate::event::{Kind, Taken};
use crate::ffi::{Buffer, Many, Out, Text, c_string, destroyers, getters, or_null};
use crate::handle::Handle;
use crate::queue::QueueRef;

const ANY: c_int = 1;
const MATCH: c_int = 2;
const RESOURCES: [&CStr; 6] = [c"UNKNOWN", c"ANY", c"TOPIC", c"GROUP", c"BROKER", c"TRANSACTIONAL_ID"];
const PATTERNS: [&CStr; 5] = [c"UNKNOWN", c"ANY", c"MATCH", c"LITERAL", c"PREFIXED"];
const PERMISSIONS: [&CStr; 4] = [c"UNKNOWN", c"ANY", c"DENY", c"ALLOW"];
const OPERATIONS: [&CStr; 13] = [
    c"UNKNOWN",
    c"ANY",
    c"ALL",
    c"READ",
    c"WRITE",
    c"CREATE",
    c"DELETE",
    c"ALTER",
    c"DESCRIBE",
    c"CLUSTER_ACTION",
    c"DESCRIBE_CONFIGS",
    c"ALTER_CONFIGS",
    c"IDEMPOTENT_WRITE",
];

/// An ACL, or a filter.
#[derive(Clone)]
struct Binding {
    filter: AclFilter,
    /// The name, the principal and the host.
    texts: [Option<CString>; 3],
}

/// The value that has one of the header's numbers, or `None` for any.
macro_rules! coded {
    ($type:ident, $names:ident, $code:expr, $why:literal) => {
        match $type::ALL
            .iter()
            .copied()
            .find(|&known| known as c_int == $code && (known as usize) < $names.len())
        {
            None if $code != ANY => Err($why),
            known => Ok(known),
        }
    };
}

impl Binding {
    fn new(filter: AclFilter) -> Self {
        Self {
            texts: [&filter.name, &filter.principal, &filter.host].map(|text| text.as_ref().map(c_string)),
            filter,
        }
    }

    fn parse(
        [resource, pattern, operation, permission]: [c_int; 4],
        texts: [Text; 3],
    ) -> Result<Self, &'static str> {
        let mut filter = AclFilter::default();
        [filter.name, filter.principal, filter.host] =
            texts.map(|text| text.bytes().map(|_| text.text().into()));
        filter.resource = coded!(AclResource, RESOURCES, resource, "Invalid resource type")?;
        filter.matches_name = pattern == MATCH;
        filter.pattern = coded!(
            AclPattern,
            PATTERNS,
            if filter.matches_name { ANY } else { pattern },
            "Invalid resource pattern type"
        )?;
        filter.operation = coded!(AclOperation, OPERATIONS, operation, "Invalid operation")?;
        filter.permission = coded!(AclPermission, PERMISSIONS, permission, "Invalid permission type")?;
        Ok(Self::new(filter))
    }

    /// Fails, in librdkafka's words, if a field is left open.
    fn acl(&self) -> Result<Acl, &'static str> {
        let filter = &self.filter;
        let mut acl = Acl::allow(
            filter.principal.as_ref().ok_or("Invalid principal")?,
            filter.operation.ok_or("Invalid operation")?,
            filter.resource.ok_or("Invalid resource type")?,
            filter.name.as_ref().ok_or("Invalid resource name")?,
        );
        acl.pattern = filter.pattern.ok_or("Invalid resource pattern type")?;
        acl.host = filter.host.clone().ok_or("Invalid host")?;
        acl.permission = filter.permission.ok_or("Invalid permission type")?;
        Ok(acl)
    }
}

fn bindings(acls: Vec<Acl>) -> Items<Binding> {
    acls.into_iter().map(|acl| Binding::new(acl.into())).collect()
}

macro_rules! constructors {
    ($($name:ident $is_filter:literal)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(
            resource: c_int, name: Text, pattern: c_int, principal: Text, host: Text, operation: c_int, permission: c_int,
            reason: Buffer, size: usize,
        ) -> Option<Box<Binding>> {
            let parsed = Binding::parse([resource, pattern, operation, permission], [name, principal, host]);
            let whole = parsed.and_then(|binding| if $is_filter { Ok(binding) } else { binding.acl().map(|_| binding) });
            whole.inspect_err(|why| reason.write(size, why)).ok().map(Box::new)
        }
    )*};
}

constructors! {
    rd_kafka_AclBinding_new false
    rd_kafka_AclBindingFilter_new true
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_CreateAcls(
    handle: &Handle,
    acls: Many<&Binding>,
    count: usize,
    options: Option<&Options>,
    queue: &QueueRef,
) {
    let acls: Option<Vec<Acl>> = acls.slice(count).iter().map(|binding| binding.acl().ok()).collect();
    Request(handle, options, queue).run(Kind::CreateAcls, move |asking| {
        let acls = acls.ok_or_else(|| invalid("a filter is not an ACL"))?;
        let results = asking.each(|admin, ms| admin.submit_create_acls(&acls, ms))?;
        Ok(Items::from_iter(results.iter().map(|result| Verdict::new("", result))))
    });
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_DescribeAcls(
    handle: &Handle,
    binding: &Binding,
    options: Option<&Options>,
    queue: &QueueRef,
) {
    let filter = binding.filter.clone();
    Request(handle, options, queue).run(Kind::DescribeAcls, move |asking| {
        asking.one(|admin, ms| admin.submit_list_acls(&filter, ms)).map(bindings)
    });
}

struct Deleted(Option<Box<Error>>, Items<Binding>);

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_DeleteAcls(
    handle: &Handle,
    filters: Many<&Binding>,
    count: usize,
    options: Option<&Options>,
    queue: &QueueRef,
) {
    let filters: Vec<AclFilter> = filters.slice(count).iter().map(|binding| binding.filter.clone()).collect();
    Request(handle, options, queue).run(Kind::DeleteAcls, move |asking| {
        let results = asking.each(|admin, ms| admin.submit_delete_acls(&filters, ms))?;
        let deleted = |result: Fallible<Vec<Acl>>| {
            Deleted(result.as_ref().err().cloned(), bindings(result.unwrap_or_default()))
        };
        Ok(Items::from_iter(results.into_iter().map(deleted)))
    });
}

macro_rules! names {
    ($($call:ident $names:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $call(value: c_int) -> *const c_char {
            name_in(&$names, value)
        }
    )*};
}

names! {
    rd_kafka_ResourceType_name RESOURCES
    rd_kafka_ResourcePatternType_name PATTERNS
    rd_kafka_AclOperation_name OPERATIONS
    rd_kafka_AclPermissionType_name PERMISSIONS
}

destroyers! { Binding: rd_kafka_AclBinding_destroy rd_kafka_AclBinding_destroy_array; }

getters! {
    rd_kafka_AclBinding_restype(acl: Binding) -> c_int = acl.filter.resource.map_or(ANY, |value| value as c_int);
    rd_kafka_AclBinding_resource_pattern_type(acl: Binding) -> c_int = acl.filter.pattern.map_or(if acl.filter.matches_name { MATCH } else { ANY }, |value| value as c_int);
    rd_kafka_AclBinding_operation(acl: Binding) -> c_int = acl.filter.operation.map_or(ANY, |value| value as c_int);
    rd_kafka_AclBinding_permission_type(acl: Binding) -> c_int = acl.filter.permission.map_or(ANY, |value| value as c_int);
    rd_kafka_AclBinding_name(acl: Binding) -> *const c_char = or_null(&acl.texts[0]);
    rd_kafka_AclBinding_principal(acl: Binding) -> *const c_char = or_null(&acl.texts[1]);
    rd_kafka_AclBinding_host(acl: Binding) -> *const c_char = or_null(&acl.texts[2]);
    // An ACL that could not be deleted fails its filter.
    rd_kafka_AclBinding_error(_acl: Binding) -> Option<&Error> = None;
    rd_kafka_acl_result_error(result: Verdict) -> Option<&Error> = result.error.as_deref();
    rd_kafka_CreateAcls_result_acls(taken: Taken, count: Out<usize>) -> *const Box<Verdict> = items(taken, count);
    rd_kafka_DescribeAcls_result_acls(taken: Taken, count: Out<usize>) -> *const Box<Binding> = items(taken, count);
    rd_kafka_DeleteAcls_result_responses(taken: Taken, count: Out<usize>) -> *const Box<Deleted> = items(taken, count);
    rd_kafka_DeleteAcls_result_response_error(deleted: Deleted) -> Option<&Error> = deleted.0.as_deref();
    rd_kafka_DeleteAcls_result_response_matching_acls(deleted: Deleted, count: Out<usize>) -> *const Box<Binding> = deleted.1.give(count);
}
