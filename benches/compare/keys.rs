//! The keys that the clients send.

use pollka::Partitioner;

const ABOUT: usize = 1000;
const LEAST_PER_PARTITION: usize = 4;

/// One to a line. murmur2 puts key `i` on partition `i % partitions`, so the partitions fill evenly.
pub fn text(partitions: i32) -> String {
    let each = ABOUT.div_ceil(partitions as usize).max(LEAST_PER_PARTITION);
    let mut found = vec![Vec::new(); partitions as usize];
    let mut missing = each * found.len();
    for number in 0_u32.. {
        let key = format!("plant-{}/pump-{:04}", number % 9 + 1, number / 9);
        let partition = Partitioner::Murmur2.partition("", Some(key.as_bytes()), partitions as u32, 0);
        let keys = &mut found[partition.expect("a key should have a partition") as usize];
        if keys.len() < each {
            keys.push(key + "\n");
            missing -= 1;
        }
        if missing == 0 {
            break;
        }
    }
    (0..each).flat_map(|turn| found.iter().map(move |keys| keys[turn].as_str())).collect()
}
