//! The calls of a consumer with a group: subscribing, assigning and closing.

use std::ffi::{c_char, c_int};
use std::ptr;
use std::time::{Duration, Instant};

use super::{Consuming, Origin};
use crate::code::Code;
use crate::error::Error;
use crate::event::Kind;
use crate::ffi::{Out, guard, malloced};
use crate::handle::{Context, Handle};
use crate::partitions::{ANY_PARTITION, List, OFFSET_INVALID};
use crate::queue::{CONSUMER, QueueRef};
use crate::time::Timeout;

/// How long a call waits for the last commits, or for leaving the group.
const MAX_WAIT_MS: c_int = 10_000;

fn in_group(handle: &Handle, call: impl FnOnce(&mut Consuming, &mut Context) -> Result<(), Code>) -> Code {
    guard(|| Code::of(handle.in_group(call)))
}

/// The same for a call that assigns, which the client cannot do until it is out of a group that it leaves.
fn after_leaving(
    handle: &Handle,
    call: impl FnOnce(&mut Consuming, &mut Context) -> Result<(), Code>,
) -> Code {
    let assign = || {
        handle.await_consumer(&mut Timeout::new(MAX_WAIT_MS), |consumer, cx| {
            consumer.skip_last_rebalance(cx);
            !consumer.membership.is_leaving()
        })?;
        handle.in_group(|consumer, cx| call(consumer, cx).map(|()| end_rebalance_event(consumer, cx)))
    };
    guard(|| Code::of(assign()))
}

/// A program that takes a rebalance as an event has dealt with it once it assigns, unassigns or closes.
fn end_rebalance_event(consumer: &mut Consuming, cx: &mut Context) {
    if cx.handle.conf.has_event(Kind::Rebalance) {
        consumer.end_rebalance(cx);
    }
}

/// What a program with no rebalance callback does.
pub fn rebalance_by_default(handle: &Handle, code: Code, partitions: &List) {
    // Revoked partitions are stopped when the rebalance ends.
    if code == Code::ASSIGN_PARTITIONS {
        in_group(handle, |consumer, cx| consumer.assign(cx, partitions));
    }
}

impl Consuming {
    /// An eager group gives the whole assignment each time, and a program that adds it to the last has too much.
    fn check_incremental(&self) -> Result<(), Code> {
        let is_eager = !self.membership.is_cooperative && self.membership.is_rebalancing();
        if is_eager && self.closes_by.is_none() { Err(Code::STATE) } else { Ok(()) }
    }

    fn begin_close(&mut self, cx: &mut Context) -> Result<(), Code> {
        if self.closes_by.is_some() {
            return Err(Code::DESTROY);
        }
        self.closes_by = Some(Instant::now() + Duration::from_millis(MAX_WAIT_MS as u64));
        end_rebalance_event(self, cx);
        self.unsubscribe(cx)?;
        // A member's partitions go in a rebalance, in which the application may still commit them.
        let is_own = |origin| !self.membership.is_member || origin != Origin::Assigned;
        let own = self.partitions.iter().filter(|(_, partition)| is_own(partition.origin));
        self.stop(cx, &own.map(|(&key, _)| key).collect());
        Ok(())
    }

    pub(super) fn is_closed(&self, now: Instant) -> bool {
        self.closes_by.is_some_and(|by| self.close_result().is_some() || now >= by)
    }

    /// A thread that polls until the consumer has closed would otherwise wait out its timeout.
    pub(super) fn announce_closing(&mut self, cx: &mut Context, now: Instant) {
        if self.is_closed(now) && std::mem::take(&mut self.closes_on_queue) {
            cx.queues.get(CONSUMER).into_iter().for_each(|queue| queue.is_yielded = true);
        }
    }

    /// How closing has ended, if it has.
    fn close_result(&self) -> Option<Result<(), Code>> {
        if !self.membership.is_member && self.commits.is_idle() {
            return Some(Ok(()));
        }
        (self.client.stats().is_offline && self.partitions.is_empty()).then_some(Err(Code::TRANSPORT))
    }
}

impl Handle {
    /// Stops every partition, waits for their last commits, and leaves the group.
    pub fn close_consumer(&self) -> Code {
        let close = || {
            self.in_group(Consuming::begin_close)?;
            let mut timeout = Timeout::new(MAX_WAIT_MS);
            loop {
                let mut state = self.lock_to_change();
                while state.cx.queues.get(CONSUMER).is_none_or(|queue| queue.len() == queue.messages) {
                    if let Some(result) = state.consumer.as_ref().ok_or(Code::STATE)?.close_result() {
                        return result;
                    }
                    state = state.wait(&mut timeout).ok_or(Code::TIMED_OUT)?;
                }
                let event = state.cx.queues.get(CONSUMER).and_then(|queue| queue.pop(false));
                drop(state);
                event.map(|event| self.dispatch(event));
            }
        };
        let code = Code::of(close());
        if self.has_group && self.lock().cx.fatal.is_some() { Code::FATAL } else { code }
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_subscribe(handle: &Handle, topics: &List) -> Code {
    let subscribe = || {
        let topics: Vec<String> = topics.iter().map(|topic| topic.topic().into()).collect();
        handle.in_group(|consumer, cx| {
            consumer.prepare_to_subscribe(cx);
            Ok(())
        })?;
        // The client drops the partitions that it was given by hand, and their commits with them.
        _ = handle.await_consumer(&mut Timeout::new(MAX_WAIT_MS), |consumer, _| {
            consumer.membership.is_member || !consumer.is_committing()
        });
        handle.in_group(|consumer, cx| consumer.subscribe(cx, topics))
    };
    guard(|| Code::of(subscribe()))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_unsubscribe(handle: &Handle) -> Code {
    in_group(handle, Consuming::unsubscribe)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_subscription(handle: &Handle, topics: Out<Box<List>>) -> Code {
    in_group(handle, |consumer, _| {
        let listed =
            consumer.membership.subscription.iter().map(|topic| (topic, ANY_PARTITION, OFFSET_INVALID));
        topics.set(Box::new(listed.collect()));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_assign(handle: &Handle, partitions: Option<&List>) -> Code {
    let replace = |consumer: &mut Consuming, cx: &mut Context| {
        // It would also stop the partitions that a cooperative group has left where they are.
        let membership = &consumer.membership;
        if membership.is_cooperative
            && !membership.subscription.is_empty()
            && membership.joining_until.is_none()
        {
            return Err(Code::STATE);
        }
        consumer.stop(cx, &consumer.assigned());
        consumer.hand_over_commits(cx);
        partitions.map_or(Ok(()), |partitions| consumer.assign(cx, partitions))
    };
    match partitions {
        Some(_) => after_leaving(handle, replace),
        None => {
            in_group(handle, |consumer, cx| replace(consumer, cx).map(|()| end_rebalance_event(consumer, cx)))
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_incremental_assign(handle: &Handle, partitions: &List) -> Option<Box<Error>> {
    Error::guard(|| {
        after_leaving(handle, |consumer, cx| {
            consumer.check_incremental().and_then(|()| consumer.assign(cx, partitions))
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_incremental_unassign(handle: &Handle, partitions: &List) -> Option<Box<Error>> {
    Error::guard(|| {
        in_group(handle, |consumer, cx| {
            consumer.check_incremental()?;
            let keys = partitions.iter().filter_map(|element| consumer.key_of(cx, element).ok()).collect();
            consumer.stop(cx, &keys);
            consumer.hand_over_commits(cx);
            end_rebalance_event(consumer, cx);
            Ok(())
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_assignment(handle: &Handle, partitions: Out<Box<List>>) -> Code {
    in_group(handle, |consumer, cx| {
        let listed = consumer
            .assigned()
            .into_iter()
            .map(|(topic, number)| (cx.topics.name(topic), number, OFFSET_INVALID));
        partitions.set(Box::new(listed.collect()));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_assignment_lost(handle: &Handle) -> c_int {
    guard(|| handle.in_group(|consumer, _| Ok(consumer.membership.is_lost())).ok()).unwrap_or(false).into()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_rebalance_protocol(handle: &Handle) -> *const c_char {
    let name = |consumer: &mut Consuming, _: &mut Context| {
        Ok(match (consumer.membership.is_member, consumer.membership.is_cooperative) {
            (false, _) => c"NONE",
            (true, false) => c"EAGER",
            (true, true) => c"COOPERATIVE",
        })
    };
    guard(|| handle.in_group(name).map_or(ptr::null(), |name| name.as_ptr()))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_memberid(handle: &Handle) -> *mut c_char {
    guard(|| {
        handle
            .in_group(|consumer, _| Ok(malloced(consumer.client.member_id().unwrap_or_default())))
            .unwrap_or_default()
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consumer_close(handle: &Handle) -> Code {
    guard(|| handle.close_consumer())
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consumer_close_queue(handle: &Handle, queue: Option<&QueueRef>) -> Option<Box<Error>> {
    Error::guard(|| {
        in_group(handle, |consumer, cx| {
            cx.queues.forward(
                CONSUMER,
                Some(queue.ok_or(Code::INVALID_ARG)?.id_for(handle)?).filter(|&id| id != CONSUMER),
            );
            consumer.begin_close(cx).map(|()| consumer.closes_on_queue = true)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_consumer_closed(handle: &Handle) -> c_int {
    guard(|| {
        handle.lock().consumer.as_deref().is_some_and(|consumer| consumer.is_closed(Instant::now())).into()
    })
}
