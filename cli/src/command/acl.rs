//! `pollka acl`.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use pollka::{Acl, AclFilter, AclPattern, AclPermission, AclResource};
use serde_json::{Value, json};

use crate::command::args::{self, ChangeAcls, ListAcls, Rules};
use crate::command::console::Console;
use crate::command::settings;
use crate::command::table::{self, cell};
use crate::output::{self, Output};

/// The one name that a cluster has in ACLs.
const CLUSTER_NAME: &str = "kafka-cluster";

pub fn run(command: &args::Acl) -> Result<()> {
    match command {
        args::Acl::List(args) => list(args),
        args::Acl::Create(args) => create(args),
        args::Acl::Delete(args) => delete(args),
    }
}

fn list(ListAcls { rules, json, client }: &ListAcls) -> Result<()> {
    let mut admin = settings::admin(client)?;
    let calls: Vec<_> =
        filters(rules).iter().map(|filter| admin.submit_list_acls(filter, client.timeout_ms)).collect();
    let mut acls = Vec::new();
    for call in calls {
        acls.append(&mut admin.wait(call)?);
    }
    acls.retain(|acl| rules.operations.is_empty() || rules.operations.contains(&acl.operation));
    acls.sort_unstable();
    acls.dedup();
    Console::new(client).events(|| admin.next_event());
    output::print(|output| {
        if *json {
            return writeln!(output, "{}", acls.iter().map(to_json).collect::<Value>());
        }
        write(output, &acls)
    })
}

fn create(ChangeAcls { rules, client }: &ChangeAcls) -> Result<()> {
    let mut admin = settings::admin(client)?;
    let acls = acls(rules);
    let call = admin.submit_create_acls(&acls, client.timeout_ms);
    let results = admin.wait(call)?;
    Console::new(client).events(|| admin.next_event());
    report(results.into_iter().zip(acls).map(|(result, acl)| result.map(|()| vec![acl])).collect())
}

fn delete(ChangeAcls { rules, client }: &ChangeAcls) -> Result<()> {
    let mut admin = settings::admin(client)?;
    let filters: Vec<AclFilter> = acls(rules).into_iter().map(AclFilter::from).collect();
    let call = admin.submit_delete_acls(&filters, client.timeout_ms);
    let results = admin.wait(call)?;
    Console::new(client).events(|| admin.next_event());
    // A misspelt name would otherwise leave its user's access in place, unnoticed.
    let unmatched = results.iter().filter(|result| result.as_ref().is_ok_and(Vec::is_empty)).count();
    report(results)?;
    ensure!(
        unmatched == 0,
        "no such ACL, for {unmatched} of {}: `pollka acl list` shows those that exist",
        filters.len()
    );
    Ok(())
}

/// Prints the ACLs that were changed, even if others could not be.
fn report(results: pollka::Results<Vec<Acl>>) -> Result<()> {
    let changed: Vec<Acl> = results.iter().flatten().flatten().cloned().collect();
    let printed = if changed.is_empty() { Ok(()) } else { output::print(|output| write(output, &changed)) };
    results.into_iter().try_for_each(|result| result.map(drop))?;
    printed
}

fn resources(rules: &Rules) -> Vec<(AclResource, &str)> {
    let lists = [
        (AclResource::Topic, &rules.topics),
        (AclResource::Group, &rules.groups),
        (AclResource::TransactionalId, &rules.transactional_ids),
    ];
    let named = lists.into_iter().flat_map(|(kind, names)| names.iter().map(move |name| (kind, &**name)));
    named.chain(rules.cluster.then_some((AclResource::Cluster, CLUSTER_NAME))).collect()
}

fn acls(rules: &Rules) -> Vec<Acl> {
    let mut acls = Vec::new();
    for (resource, name) in resources(rules) {
        for &operation in &rules.operations {
            let mut acl =
                Acl::allow(rules.principal.as_deref().unwrap_or_default(), operation, resource, name);
            if let Some(host) = &rules.host {
                acl.host.clone_from(host);
            }
            if rules.prefixed {
                acl.pattern = AclPattern::Prefixed;
            }
            if rules.deny {
                acl.permission = AclPermission::Deny;
            }
            acls.push(acl);
        }
    }
    acls.sort_unstable();
    acls.dedup();
    acls
}

fn filters(rules: &Rules) -> Vec<AclFilter> {
    let mut common = AclFilter::default();
    common.principal.clone_from(&rules.principal);
    common.host.clone_from(&rules.host);
    common.pattern = rules.prefixed.then_some(AclPattern::Prefixed);
    common.permission = rules.deny.then_some(AclPermission::Deny);
    let resources = resources(rules);
    if resources.is_empty() {
        return vec![common];
    }
    let narrow = |(resource, name): (AclResource, &str)| {
        let mut filter = common.clone();
        filter.resource = Some(resource);
        filter.name = Some(name.into());
        filter
    };
    resources.into_iter().map(narrow).collect()
}

fn write(output: &mut Output, acls: &[Acl]) -> io::Result<()> {
    let rows =
        acls.iter().map(|Acl { resource, name, pattern, principal, host, operation, permission, .. }| {
            [principal, permission.name(), operation.name(), resource.name(), name, pattern.name(), host]
                .map(|text| cell(Some(text)))
        });
    table::write(
        output,
        ["PRINCIPAL", "PERMISSION", "OPERATION", "RESOURCE", "NAME", "PATTERN", "HOST"],
        rows,
    )
}

fn to_json(acl: &Acl) -> Value {
    json!({
        "principal": acl.principal,
        "permission": acl.permission.name(),
        "operation": acl.operation.name(),
        "resource": acl.resource.name(),
        "name": acl.name,
        "pattern": acl.pattern.name(),
        "host": acl.host,
    })
}
