//! Starting, stopping, moving and pausing partitions.

use std::collections::{BTreeMap, BTreeSet};

use pollka::Offset;

use super::markers::Backlog;
use super::{Consuming, Key, Origin, Partition};
use crate::code::Code;
use crate::handle::Context;
use crate::partitions::{List, to_offset};
use crate::queue::{CONSUMER, QueueId};

impl Consuming {
    pub(super) fn start(
        &mut self,
        cx: &mut Context,
        key: Key,
        offset: Offset,
        queue: QueueId,
        origin: Origin,
    ) -> Result<(), Code> {
        if self.partitions.contains_key(&key) {
            return Err(Code::CONFLICT);
        }
        let is_stored = offset == Offset::Committed;
        let file = cx.offset_file(key).filter(|_| is_stored && origin != Origin::Assigned);
        let offset = match &file {
            Some(path) => cx.read_offset(path)?.or(cx.reset_offset(key)).ok_or(Code::NO_OFFSET)?,
            // Asking the group could overtake a commit that is on its way.
            None if is_stored => self.commits.latest(cx.topics.name(key.0), key.1).map_or(offset, Offset::At),
            None => offset,
        };
        let (name, number) = (cx.topics.name(key.0), key.1);
        if self.membership.joining_until.is_some() {
            self.membership.first_offsets.extend((offset != Offset::Committed).then_some((key, offset)));
            return Ok(());
        }
        if !self.membership.is_member {
            self.client.assign(name, number, offset)?;
            self.commits.leaving.remove(&key);
        } else if self.client.resume(name, number).is_err() {
            // It has been lost since the application was offered it, as the next rebalance will say.
            self.membership.is_offered(key).then_some(()).ok_or(Code::STATE)?;
        } else if offset != Offset::Committed || !self.membership.is_offered(key) {
            self.client.seek(name, number, offset)?;
        }
        let is_auto_committed = match origin {
            Origin::Assigned => cx.handle.conf.read("enable.auto.commit"),
            // librdkafka never reads a topic's `auto.commit.enable`, which kcat turns off.
            Origin::Started { .. } => is_stored,
        };
        let (position, stored, is_dirty, is_backlogged) = Default::default();
        let backlog = Backlog::empty_at(self.client.position(name, number));
        let partition = Partition {
            queue,
            origin,
            is_auto_committed,
            file,
            position,
            backlog,
            stored,
            is_dirty,
            is_backlogged,
        };
        self.partitions.insert(key, partition);
        if self.paused.contains(&key) {
            self.client.pause(name, number)?;
        }
        Ok(())
    }

    pub(super) fn assign(&mut self, cx: &mut Context, list: &List) -> Result<(), Code> {
        list.iter().try_for_each(|element| {
            let key = (cx.topics.id_of(cx.handle, &element.topic()), element.partition);
            self.assign_one(cx, key, to_offset(element.offset)?)
        })
    }

    pub(super) fn assign_one(&mut self, cx: &mut Context, key: Key, offset: Offset) -> Result<(), Code> {
        let queue = self.partition_queues.get(&key).copied().unwrap_or(CONSUMER);
        self.start(cx, key, offset, queue, Origin::Assigned)
    }

    /// The partition's own queue. Until the application says otherwise, it leads to where its messages have gone.
    pub(super) fn partition_queue(&mut self, cx: &mut Context, key: Key) -> QueueId {
        if let Some(&id) = self.partition_queues.get(&key) {
            return id;
        }
        // They are fetched again, so that none is left behind when the new queue is forwarded elsewhere.
        self.take_back_messages(cx, &[key].into());
        let id = cx.queues.add();
        let former = self.partitions.get_mut(&key).map(|partition| {
            let former = std::mem::replace(&mut partition.queue, id);
            if partition.origin != (Origin::Started { owns_queue: true }) {
                return Some(former);
            }
            partition.origin = Origin::Started { owns_queue: false };
            cx.queues.remove(former);
            None
        });
        cx.queues.forward(id, former.unwrap_or(cx.handle.has_group.then_some(CONSUMER)));
        self.partition_queues.insert(key, id);
        id
    }

    pub(super) fn assigned(&self) -> BTreeSet<Key> {
        self.partitions
            .iter()
            .filter(|(_, partition)| partition.origin == Origin::Assigned)
            .map(|(&key, _)| key)
            .collect()
    }

    /// Commits what automatic commits would, and gives the partitions up.
    pub(super) fn stop(&mut self, cx: &mut Context, keys: &BTreeSet<Key>) {
        self.auto_commit(cx, |key| keys.contains(key));
        self.withdraw_messages(cx, keys);
        for key in keys {
            let Some(partition) = self.partitions.remove(key) else { continue };
            if partition.origin == (Origin::Started { owns_queue: true }) {
                cx.queues.remove(partition.queue);
            }
            // The client keeps it until its last commit is through, or until the group takes it.
            _ = self.client.pause(cx.topics.name(key.0), key.1);
            if !self.membership.is_member {
                self.commits.leaving.insert(*key);
            }
        }
    }

    pub(super) fn seek(&mut self, cx: &mut Context, key: Key, offset: i64) -> Result<(), Code> {
        self.partitions.get_mut(&key).ok_or(Code::STATE)?.position = None;
        self.move_client(cx, key, to_offset(offset)?)?;
        self.withdraw_messages(cx, &[key].into());
        Ok(())
    }

    /// Seeks a partition whose messages are withdrawn from its queue.
    fn move_client(&mut self, cx: &Context, key: Key, offset: Offset) -> Result<(), Code> {
        let name = cx.topics.name(key.0);
        self.client.seek(name, key.1, offset)?;
        if let Some(partition) = self.partitions.get_mut(&key) {
            partition.backlog = Backlog::empty_at(self.client.position(name, key.1));
        }
        Ok(())
    }

    pub(super) fn pause(&mut self, cx: &mut Context, key: Key) {
        self.take_back_messages(cx, &[key].into());
        self.paused.insert(key);
        self.change(cx, key, |_| {});
    }

    pub(super) fn resume(&mut self, cx: &mut Context, key: Key) {
        // As in librdkafka, a partition that is resumed at its end says so again.
        if self.paused.remove(&key)
            && let Some(Backlog::Taken(offset)) = self.partitions.get(&key).map(|partition| partition.backlog)
        {
            _ = self.move_client(cx, key, Offset::At(offset));
        }
        self.change(cx, key, |_| {});
    }

    /// Changes why a partition is paused, and tells the client whether it still is.
    pub(super) fn change(&mut self, cx: &mut Context, key: Key, change: impl FnOnce(&mut Partition)) {
        let Some(partition) = self.partitions.get_mut(&key) else { return };
        change(partition);
        let is_backlogged = partition.is_backlogged;
        let name = cx.topics.name(key.0);
        // A partition that the group has taken away needs neither.
        _ = match self.paused.contains(&key) || is_backlogged || self.has_dropped(name) {
            true => self.client.pause(name, key.1),
            false => self.client.resume(name, key.1),
        };
        cx.needs_turn = true;
    }

    /// Takes the partitions' messages off their queues, to be fetched again.
    pub(super) fn take_back_messages(&mut self, cx: &mut Context, keys: &BTreeSet<Key>) {
        for (key, offset) in self.withdraw_messages(cx, keys) {
            _ = self.move_client(cx, key, Offset::At(offset));
        }
    }

    /// Returns the offset of each partition's first message that was withdrawn.
    fn withdraw_messages(&mut self, cx: &mut Context, keys: &BTreeSet<Key>) -> BTreeMap<Key, i64> {
        let queues: BTreeSet<QueueId> =
            keys.iter().filter_map(|key| Some(self.partitions.get(key)?.queue)).chain([CONSUMER]).collect();
        let mut firsts = BTreeMap::new();
        for id in queues {
            let Some(queue) = cx.queues.get(id) else { continue };
            queue.drop_messages(|message| {
                let Some(key) = message.key().filter(|key| keys.contains(key)) else { return false };
                if matches!(message.visible.code, Code::NONE | Code::PARTITION_EOF) {
                    let offset = message.visible.offset;
                    firsts.entry(key).and_modify(|first| *first = offset.min(*first)).or_insert(offset);
                }
                true
            });
        }
        firsts
    }
}
