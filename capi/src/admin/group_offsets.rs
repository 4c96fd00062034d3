//! Listing, altering and deleting a group's offsets.

use pollka::GroupOffset;

use super::options::Options;
use super::requests::{Asking, Fallible, Items, Request, Verdict, code_of, invalid, items, partitions_of};
use crate::code::Code;
use crate::event::{Kind, Taken};
use crate::ffi::{Many, Out, Text, destroyers, getters};
use crate::handle::Handle;
use crate::partitions::{Element, List};
use crate::queue::QueueRef;

/// Only a listing may have no partitions, and then has all that the group has committed.
#[derive(Clone)]
struct Offsets {
    group: String,
    partitions: Option<List>,
}

impl Offsets {
    fn apply(self, kind: Kind, asking: &mut Asking<'_>) -> Fallible<Verdict> {
        let Self { group, partitions } = self;
        if kind == Kind::ListConsumerGroupOffsets {
            if let Some(list) = &partitions {
                list.first()
                    .ok_or_else(|| invalid("NULL or non-empty topic partition list must be passed"))?;
                partitions_of(list)?;
            }
            let found = asking.alone(|admin, ms| admin.submit_group_offsets(&[&group], ms))?;
            let list = found.as_ref().ok().map(|found| {
                let mut list = partitions
                    .unwrap_or_else(|| found.iter().map(|one| (&one.topic, one.partition, 0)).collect());
                super::offsets::fill_committed(&mut list, found);
                list
            });
            return Ok(Verdict { partitions: list, ..Verdict::new(&group, &found) });
        }
        let mut list = partitions.ok_or(Code::INVALID_ARG)?;
        let named = partitions_of(&list)?;
        if kind == Kind::AlterConsumerGroupOffsets && list.iter().any(|element| element.offset < 0) {
            return Err(invalid("All topic-partition offsets must be >= 0"));
        }
        let results = asking.each(|admin, ms| match kind {
            Kind::DeleteConsumerGroupOffsets => admin.submit_delete_group_offsets(&group, &named, ms),
            _ => admin.submit_set_group_offsets(&group, &Vec::from_iter(list.iter().map(to_commit)), ms),
        })?;
        list.iter_mut().zip(&results).for_each(|(element, result)| element.code = code_of(result));
        Ok(Verdict { partitions: Some(list), ..Verdict::new(&group, &Ok(())) })
    }
}

fn to_commit(element: &Element) -> GroupOffset {
    let metadata = String::from_utf8_lossy(element.metadata()).into();
    GroupOffset {
        topic: element.topic().into(),
        partition: element.partition,
        offset: element.offset,
        metadata,
    }
}

macro_rules! calls {
    ($($kind:ident $call:ident $new:ident $destroy:ident $destroy_each:ident $groups:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $new(group: Text, partitions: Option<&List>) -> Box<Offsets> {
            Box::new(Offsets { group: group.text().into(), partitions: partitions.cloned() })
        }

        #[unsafe(no_mangle)]
        extern "C" fn $call(handle: &Handle, groups: Many<&Offsets>, count: usize, options: Option<&Options>, queue: &QueueRef) {
            let groups: Vec<Offsets> = groups.slice(count).iter().copied().cloned().collect();
            Request(handle, options, queue).run(Kind::$kind, |asking| {
                groups.into_iter().map(|group| group.apply(Kind::$kind, asking)).collect::<Fallible<Items<_>>>()
            });
        }

        destroyers! { Offsets: $destroy $destroy_each; }
        getters! { $groups(taken: Taken, count: Out<usize>) -> *const Box<Verdict> = items(taken, count); }
    )*};
}

calls! {
    ListConsumerGroupOffsets rd_kafka_ListConsumerGroupOffsets rd_kafka_ListConsumerGroupOffsets_new
        rd_kafka_ListConsumerGroupOffsets_destroy rd_kafka_ListConsumerGroupOffsets_destroy_array
        rd_kafka_ListConsumerGroupOffsets_result_groups;
    AlterConsumerGroupOffsets rd_kafka_AlterConsumerGroupOffsets rd_kafka_AlterConsumerGroupOffsets_new
        rd_kafka_AlterConsumerGroupOffsets_destroy rd_kafka_AlterConsumerGroupOffsets_destroy_array
        rd_kafka_AlterConsumerGroupOffsets_result_groups;
    DeleteConsumerGroupOffsets rd_kafka_DeleteConsumerGroupOffsets rd_kafka_DeleteConsumerGroupOffsets_new
        rd_kafka_DeleteConsumerGroupOffsets_destroy rd_kafka_DeleteConsumerGroupOffsets_destroy_array
        rd_kafka_DeleteConsumerGroupOffsets_result_groups;
}
