//! The work queue example.

#[allow(dead_code)]
#[path = "../../examples/work_queue.rs"]
mod program;

use crate::setup::each;
use crate::support::{Cluster, Group};

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn three_workers_each_get_some_jobs_once_and_another_group_gets_them_all() {
    each(["classic", "consumer"], |protocol| {
        let (topic, mut output) = (Cluster::main().topic("example-queue", 3), Vec::new());
        program::run(topic.cluster().bootstrap(), topic.name(), protocol, &mut output).unwrap();
        let output = String::from_utf8(output).unwrap();
        let jobs_of = |who: &str| {
            let lines = output.lines().filter(|line| line.starts_with(who));
            let mut jobs: Vec<_> = lines.map(|line| line.split_once(": ").unwrap().1).collect();
            jobs.sort_unstable();
            jobs
        };
        let all: Vec<_> = (0..6).map(|number| format!("hello world!{number}")).collect();
        assert_eq!(jobs_of("worker"), all);
        assert_eq!(jobs_of("auditor"), all);
        assert!((1..=3).all(|number| !jobs_of(&format!("worker {number}")).is_empty()), "{output}");
        let workers = Group { id: format!("{topic}-workers"), topic: &topic };
        assert_eq!((0..3).map(|partition| workers.committed(partition)).sum::<i64>(), 6);
    });
}
