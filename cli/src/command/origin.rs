//! What a printed record shares with its neighbours: a batch's facts, or a job's.

use pollka::{Batch, Job};

/// A trait, so that only the formats that print these pay for looking them up.
pub trait Origin {
    fn topic(&self) -> &str;
    fn partition(&self) -> i32;
    fn has_append_time(&self) -> bool;
}

impl Origin for Batch {
    fn topic(&self) -> &str {
        self.topic()
    }

    fn partition(&self) -> i32 {
        self.partition()
    }

    fn has_append_time(&self) -> bool {
        self.has_append_time()
    }
}

impl Origin for Job {
    fn topic(&self) -> &str {
        self.topic()
    }

    fn partition(&self) -> i32 {
        self.partition()
    }

    fn has_append_time(&self) -> bool {
        self.has_append_time()
    }
}
