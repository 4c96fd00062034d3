//! Consumer groups and the work queue, on real Kafka and, for faults that it cannot be asked for, on
//! the simulated cluster. These tests mostly wait, so each runs its cases at the same time.

#[allow(dead_code)]
#[path = "../support/batches.rs"]
mod batches;
#[allow(dead_code)]
#[path = "../scenarios/mock.rs"]
mod mock;
#[path = "../support/mod.rs"]
mod support;

mod long_ids;
mod member;
mod setup;
mod virtual_time;

mod churn;
mod commits;
mod coordinator_faults;
mod example;
mod failing_handlers;
mod leading;
mod membership;
mod mixed;
mod patterns;
mod slow_handlers;
mod slow_links;
mod topics;
mod withdrawal;
mod work_queue;
mod work_queue_faults;
