//! Groups that pollka shares with Java and librdkafka.

use crate::member::Member;
use crate::setup::{KIP_848, each, fill, until};
use crate::support::members::{self, Java, Process, SharedView, View};
use crate::support::{Cluster, Group};

const PARTITIONS: i32 = 7;

#[derive(Debug, Clone, Copy)]
enum Client {
    Pollka,
    Java,
    Librdkafka,
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn every_partition_has_one_owner_whichever_client_leads_and_whatever_the_assignor() {
    // The first to join a classic group leads it.
    let orders: [&[Client]; 3] = [
        &[Client::Pollka, Client::Java, Client::Librdkafka],
        &[Client::Java, Client::Librdkafka, Client::Pollka],
        &[Client::Librdkafka, Client::Pollka, Client::Java],
    ];
    let mut cases = vec![
        ("old", Some("cooperative-sticky"), orders[0]),
        ("main", None, &[Client::Pollka, Client::Java]),
        ("main", None, &[Client::Java, Client::Pollka]),
    ];
    for assignor in ["range", "roundrobin", "cooperative-sticky"] {
        cases.extend(orders.map(|order| ("main", Some(assignor), order)));
    }
    let java = Java::start(Cluster::main());
    each(cases, |(cluster, assignor, order)| {
        let topic = Cluster::named(cluster).topic_with("mixed", PARTITIONS, 1, &[]);
        let mut mix = Mix {
            group: Group::of(&topic),
            assignor,
            ours: vec![],
            others: vec![],
            kcats: vec![],
            rounds: 0,
        };
        mix.add(order[0], &java);
        mix.assert_one_owner_each();
        order[1..].iter().for_each(|&client| mix.add(client, &java));
        mix.assert_one_owner_each();
        mix.ours.remove(0).close();
        mix.assert_one_owner_each();
    });
}

struct Mix<'a> {
    group: Group<'a>,
    /// `None` under KIP-848.
    assignor: Option<&'static str>,
    ours: Vec<Member>,
    others: Vec<SharedView>,
    kcats: Vec<Process>,
    rounds: i64,
}

impl Mix<'_> {
    fn add(&mut self, client: Client, java: &Java) {
        let strategy = self.assignor.map(|name| match client {
            Client::Java => members::java_assignor(name),
            _ => name,
        });
        let mut settings = match strategy {
            Some(name) => vec![("partition.assignment.strategy", name), ("heartbeat.interval.ms", "1000")],
            None => KIP_848.to_vec(),
        };
        settings.push(("auto.offset.reset", "earliest"));
        match client {
            Client::Pollka => self.ours.push(Member::join(&self.group, &[&settings])),
            Client::Java => self.others.push(java.join(&self.group, &settings)),
            Client::Librdkafka => {
                let (process, view) = members::kcat(&self.group, &settings);
                self.kcats.push(process);
                self.others.push(view);
            }
        }
    }

    fn views(&mut self) -> Vec<View> {
        let ours = self.ours.iter_mut().map(Member::poll);
        let ours =
            ours.map(|member| View { owned: member.owned(), read: member.read.clone(), ..View::default() });
        ours.chain(self.others.iter().map(|view| view.lock().unwrap().clone())).collect()
    }

    /// The members must say so, and a new record in each partition must reach its owner alone.
    fn assert_one_owner_each(&mut self) {
        until("the partitions are divided evenly, each to one member", || {
            let views = self.views();
            let mut owned: Vec<_> = views.iter().flat_map(|view| view.owned.iter().copied()).collect();
            owned.sort_unstable();
            let least = PARTITIONS as usize / views.len();
            owned.into_iter().eq(0..PARTITIONS)
                && views.iter().all(|view| (least..=least + 1).contains(&view.owned.len()))
        });
        let offset = self.rounds;
        self.rounds += 1;
        fill(self.group.topic, PARTITIONS, 1);
        until("each partition's record is read", || {
            let views = self.views();
            (0..PARTITIONS).all(|partition| views.iter().any(|view| view.read.contains(&(partition, offset))))
        });
        let views = self.views();
        for view in &views {
            let mut read: Vec<_> = view.read.iter().filter(|at| at.1 == offset).map(|at| at.0).collect();
            read.sort_unstable();
            assert!(read.iter().eq(&view.owned), "{views:?}");
        }
        assert_eq!(views.iter().map(|view| view.owned.len()).sum::<usize>(), PARTITIONS as usize);
    }
}
