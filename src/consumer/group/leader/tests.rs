//! The assignors, from encoded subscriptions to each partition's owner.

use std::format;
use std::string::{String, ToString};
use std::vec;
use std::vec::Vec;

use super::Leader;
use super::member_list::{MemberList, Subscriptions};
use crate::config::Assignor;
use crate::error::{Error, ErrorKind, GroupError};
use crate::time::Random;
use crate::varint::Sink;
use crate::wire::consumer_protocol::encode_subscription;

const DEFAULT_BUDGET_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, Default)]
struct Member {
    topics: Vec<usize>,
    /// Topics and partitions.
    owned: Vec<(usize, i32)>,
    generation: i32,
}

impl Sink for MemberList {
    fn put(&mut self, bytes: &[u8]) {
        self.add_bytes(bytes);
    }
}

fn reader_of(topics: impl IntoIterator<Item = usize>) -> Member {
    Member { topics: topics.into_iter().collect(), ..Member::default() }
}

/// Names have 60 bytes and ids 70. The members arrive in the reverse order of their ids.
fn assign(assignor: Assignor, members: &[Member], counts: &[u32]) -> Result<Subscriptions, Error> {
    assign_within(DEFAULT_BUDGET_BYTES, assignor, members, counts)
}

fn assign_within(
    budget_bytes: usize,
    assignor: Assignor,
    members: &[Member],
    counts: &[u32],
) -> Result<Subscriptions, Error> {
    let names: Vec<String> = (0..counts.len()).map(|topic| format!("{topic:060}")).collect();
    let mut list = MemberList::new(assignor, members.len(), Leader::share_bytes(budget_bytes));
    for (index, member) in members.iter().enumerate().rev() {
        list.add_member(&format!("{index:070}"));
        let topics = member.topics.iter().map(|&topic| &*names[topic]);
        let owned = member.owned.iter().map(|&(topic, partition)| (&*names[topic], [partition].into_iter()));
        encode_subscription(&mut list, topics, owned, member.generation);
    }
    let mut list = list.finish()?;
    list.topics.iter_mut().for_each(|topic| topic.count = counts[topic.name.parse::<usize>().unwrap()]);
    list.assign()?;
    Ok(list)
}

/// Runs one round, and returns how many partitions were taken from their members.
fn rebalance(assignor: Assignor, members: &mut [Member], counts: &[u32]) -> usize {
    let list = assign(assignor, members, counts).unwrap();
    let mut revoked = 0;
    for (index, member) in members.iter_mut().enumerate() {
        let given = list.topics.iter().flat_map(|topic| {
            list.partitions_of(index, topic).map(|partition| (topic.name.parse().unwrap(), partition))
        });
        let before = core::mem::replace(&mut member.owned, given.collect());
        revoked += before.iter().filter(|key| member.owned.binary_search(key).is_err()).count();
        member.generation += 1;
    }
    revoked
}

/// The owner of each partition of each topic.
fn owners(members: &[Member], counts: &[u32]) -> Vec<Vec<Option<usize>>> {
    let mut owners: Vec<_> = counts.iter().map(|&count| vec![None; count as usize]).collect();
    for (index, member) in members.iter().enumerate() {
        for &(topic, partition) in &member.owned {
            assert!(member.topics.contains(&topic));
            assert_eq!(owners[topic][partition as usize].replace(index), None, "two owners");
        }
    }
    owners
}

/// Divides one topic's partitions among members that each claim some as of a generation.
fn sticky(count: u32, claims: &[(i32, &[i32])]) -> Vec<Option<usize>> {
    let member = |&(generation, owned): &(i32, &[i32])| Member {
        topics: vec![0],
        owned: owned.iter().map(|&partition| (0, partition)).collect(),
        generation,
    };
    let mut members: Vec<Member> = claims.iter().map(member).collect();
    rebalance(Assignor::CooperativeSticky, &mut members, &[count]);
    owners(&members, &[count]).remove(0)
}

#[test]
fn range_gives_the_first_readers_of_each_topic_one_more() {
    let mut members = [reader_of([0, 1]), reader_of([0]), reader_of([0, 1])];
    rebalance(Assignor::Range, &mut members, &[5, 3]);
    assert_eq!(owners(&members, &[5, 3]).concat(), [0, 0, 1, 1, 2, 0, 0, 2].map(Some));
}

#[test]
fn round_robin_goes_on_across_topics_and_skips_members_that_do_not_read_one() {
    let mut members = [reader_of([0, 1, 2, 3]), reader_of([0, 3]), reader_of([0, 1, 2, 3])];
    rebalance(Assignor::RoundRobin, &mut members, &[4, 0, 2, 3]);
    assert_eq!(owners(&members, &[4, 0, 2, 3]).concat(), [0, 1, 2, 0, 2, 0, 1, 2, 0].map(Some));
}

#[test]
fn the_newest_generations_claim_wins() {
    assert_eq!(sticky(2, &[(4, &[0, 1]), (5, &[0])]), [Some(1), Some(0)]);
    assert_eq!(sticky(2, &[(5, &[0]), (4, &[0, 1])]), [Some(0), Some(1)]);
    assert_eq!(sticky(1, &[(6, &[0]), (5, &[0]), (5, &[0])]), [Some(0)]);
}

#[test]
fn a_partition_that_two_claim_equally_goes_to_neither_until_both_let_go() {
    assert_eq!(sticky(3, &[(5, &[0, 1]), (5, &[0, 2])]), [None, Some(0), Some(1)]);
    assert_eq!(sticky(1, &[(4, &[0]), (5, &[0]), (5, &[0])]), [None]);
}

#[test]
fn a_newcomer_gets_its_share_in_the_second_round_and_nothing_else_moves() {
    let first = sticky(6, &[(5, &[0, 1, 2]), (5, &[3, 4, 5]), (-1, &[])]);
    assert_eq!(first, [Some(0), Some(0), None, Some(1), Some(1), None]);
    let second = sticky(6, &[(6, &[0, 1]), (6, &[3, 4]), (6, &[])]);
    assert_eq!(second, [0, 0, 2, 1, 1, 2].map(Some));
}

#[test]
fn claims_to_partitions_that_do_not_exist_are_ignored() {
    assert_eq!(sticky(2, &[(5, &[i32::MAX, -1, 1, 7]), (5, &[])]), [Some(1), Some(0)]);
}

#[test]
fn the_default_budget_leads_200_members_on_200_topics() {
    for (assignor, count) in
        [(Assignor::Range, 500), (Assignor::RoundRobin, 500), (Assignor::CooperativeSticky, 64)]
    {
        let counts = [count; 200];
        let mut members = vec![reader_of(0..200); 200];
        // One member has everything when the others arrive.
        rebalance(assignor, &mut members[..1], &counts);
        rebalance(assignor, &mut members, &counts);
        assert_eq!(rebalance(assignor, &mut members, &counts), 0);
        assert!(owners(&members, &counts).concat().iter().all(Option::is_some));
    }
}

#[test]
fn a_group_beyond_the_share_is_refused() {
    let cases = [
        (Assignor::Range, vec![reader_of([0]); 1_000], vec![1]),
        (Assignor::Range, vec![reader_of(0..1_000)], vec![1; 1_000]),
        (Assignor::Range, vec![reader_of(0..2)], vec![u32::MAX; 2]),
        (Assignor::CooperativeSticky, vec![reader_of([0])], vec![50_000]),
    ];
    for (assignor, members, counts) in cases {
        let error = assign(assignor, &members, &counts).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Group(GroupError::TooLarge));
    }
}

#[test]
fn a_refusal_names_a_budget_that_leads_the_group() {
    let owner_of =
        |topic| Member { owned: (0..300).map(|index| (topic, index)).collect(), ..reader_of(0..300) };
    let cases = [
        (Assignor::Range, vec![reader_of([0]); 5_000], vec![1]),
        (Assignor::Range, vec![reader_of(0..1_000); 100], vec![1; 1_000]),
        (
            Assignor::RoundRobin,
            (0..500).map(|first| reader_of(3 * first..3 * first + 3)).collect(),
            vec![1; 1_500],
        ),
        (Assignor::CooperativeSticky, vec![reader_of([0])], vec![100_000]),
        (Assignor::CooperativeSticky, (0..300).map(owner_of).collect(), vec![300; 300]),
    ];
    for (assignor, members, counts) in cases {
        for budget_bytes in [128 << 10, DEFAULT_BUDGET_BYTES] {
            let error = assign_within(budget_bytes, assignor, &members, &counts).err().unwrap().to_string();
            let named_bytes: usize = error.rsplit(' ').next().unwrap().parse().expect(&error);
            assert!(assign_within(named_bytes, assignor, &members, &counts).is_ok(), "{error}");
            assert!(assign_within(named_bytes / 3, assignor, &members, &counts).is_err(), "{error}");
        }
    }
    let error = assign(Assignor::Range, &vec![reader_of([0]); 9_000], &[1]).err().unwrap();
    assert!(error.to_string().contains("no budget leads it"), "{error}");
}

#[test]
fn sticky_groups_settle_evenly_and_never_take_a_partition_from_under_its_owner() {
    let mut random = Random(7);
    for case in 0..1_500 {
        let is_uniform = case % 2 == 0;
        let counts: Vec<u32> = (0..1 + random.below(6)).map(|_| random.below(30)).collect();
        let mut members: Vec<Member> = Vec::new();
        for _ in 0..5 {
            members.retain(|_| random.below(5) > 0);
            for _ in 0..1 + random.below(4) {
                members.push(reader_of((0..counts.len()).filter(|_| is_uniform || random.below(2) == 0)));
            }
            let fewest = fewest_moves(&members, counts.iter().sum::<u32>() as usize);
            let revoked = settle(&mut members, &counts);
            assert!(
                !is_uniform || revoked == [fewest, 0] || (revoked == [0] && fewest == 0),
                "{revoked:?} {fewest}"
            );
            assert_even(&members, &counts);
        }
    }
}

/// Runs rounds until one revokes nothing, and returns what each revoked.
fn settle(members: &mut [Member], counts: &[u32]) -> Vec<usize> {
    let mut revoked = Vec::new();
    while revoked.last() != Some(&0) {
        assert!(revoked.len() < 5, "it does not settle: {revoked:?}");
        let before = owners(members, counts).concat();
        revoked.push(rebalance(Assignor::CooperativeSticky, members, counts));
        for (before, after) in before.into_iter().zip(owners(members, counts).concat()) {
            assert!(before.is_none() || after.is_none() || before == after);
        }
    }
    revoked
}

/// What members that all read the same topics must give up to be even.
fn fewest_moves(members: &[Member], total: usize) -> usize {
    let mut loads: Vec<usize> = members.iter().map(|member| member.owned.len()).collect();
    loads.sort_unstable_by(|one, other| other.cmp(one));
    let share = |rank: usize| total / loads.len() + usize::from(rank < total % loads.len());
    loads.iter().enumerate().map(|(rank, load)| load.saturating_sub(share(rank))).sum()
}

/// Every partition that has a reader has an owner, and no reader has two fewer than that owner.
fn assert_even(members: &[Member], counts: &[u32]) {
    for (topic, owners) in owners(members, counts).into_iter().enumerate() {
        let readers = members.iter().filter(|member| member.topics.contains(&topic));
        let Some(least) = readers.map(|member| member.owned.len()).min() else { continue };
        assert!(owners.iter().all(|owner| members[owner.unwrap()].owned.len() <= least + 1));
    }
}
