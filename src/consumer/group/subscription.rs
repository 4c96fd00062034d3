//! The topics that a member reads: those that it names, and those that its pattern matches.

use alloc::vec::Vec;

use super::pattern::Pattern;
use crate::cluster::TopicId;

#[derive(Default)]
pub(super) struct Subscription {
    /// In order, as is `topics`.
    named: Vec<TopicId>,
    pattern: Option<Pattern>,
    /// The named topics and the matched ones.
    topics: Vec<TopicId>,
    /// Some topics that match have no place in the table.
    is_incomplete: bool,
    /// Missing topics that the application has been told of.
    reported: Vec<TopicId>,
}

impl Subscription {
    /// Whether the application has subscribed. A pattern may still match no topic.
    pub fn is_active(&self) -> bool {
        !self.named.is_empty() || self.pattern.is_some()
    }

    pub fn topics(&self) -> &[TopicId] {
        &self.topics
    }

    pub fn pattern(&self) -> Option<&Pattern> {
        self.pattern.as_ref()
    }

    pub fn contains(&self, topic: TopicId) -> bool {
        self.topics.binary_search(&topic).is_ok()
    }

    /// Whether the topic is, or was, read only because of the pattern, so that its deletion is no error.
    pub fn is_matched(&self, topic: TopicId) -> bool {
        self.pattern.is_some() && self.named.binary_search(&topic).is_err()
    }

    /// The regex that a KIP-848 heartbeat can give in place of the topics.
    ///
    /// A broker resolves a regex a heartbeat later than names, so the two together would make a first
    /// assignment that looks whole and is not. It would also assign the topics that have no place here.
    pub fn broker_regex(&self) -> Option<&str> {
        if !self.named.is_empty() || self.is_incomplete {
            return None;
        }
        self.pattern.as_ref()?.broker_regex()
    }

    /// False if nothing has changed. The matches of a new pattern must then be set.
    pub fn replace(&mut self, mut named: Vec<TopicId>, pattern: Option<Pattern>) -> bool {
        named.sort_unstable();
        named.dedup();
        if named == self.named && pattern.as_ref().map(Pattern::text) == self.pattern().map(Pattern::text) {
            return false;
        }
        self.topics.clone_from(&named);
        self.named = named;
        self.pattern = pattern;
        self.is_incomplete = false;
        true
    }

    /// False if nothing has changed.
    pub fn set_matches(&mut self, mut topics: Vec<TopicId>, is_incomplete: bool) -> bool {
        topics.extend(&self.named);
        topics.sort_unstable();
        topics.dedup();
        let has_changed = topics != self.topics || is_incomplete != self.is_incomplete;
        self.topics = topics;
        self.is_incomplete = is_incomplete;
        has_changed
    }

    pub fn clear(&mut self) {
        self.replace(Vec::new(), None);
    }

    /// Notes that the application hears of a topic's failure. False if it has already.
    pub fn note_reported(&mut self, topic: TopicId) -> bool {
        if self.reported.contains(&topic) {
            return false;
        }
        self.reported.push(topic);
        true
    }

    pub fn forget_reported(&mut self, topic: TopicId) {
        self.reported.retain(|&other| other != topic);
    }
}

#[cfg(all(test, feature = "patterns"))]
mod tests {
    use alloc::vec;

    use super::*;

    const ONE: TopicId = TopicId(1);
    const TWO: TopicId = TopicId(2);

    fn pattern() -> Option<Pattern> {
        Pattern::new(&["^a"], None).unwrap()
    }

    #[test]
    fn the_same_subscription_again_keeps_its_matches() {
        let mut subscription = Subscription::default();
        assert!(subscription.replace(vec![TWO], pattern()));
        assert!(subscription.set_matches(vec![TWO, ONE], false));
        assert!(!subscription.replace(vec![TWO, TWO], pattern()));
        assert!(!subscription.set_matches(vec![ONE], false));
        assert_eq!(subscription.topics(), [ONE, TWO]);
        assert!(subscription.is_matched(ONE) && !subscription.is_matched(TWO));
    }

    #[test]
    fn a_broker_gets_the_regex_only_while_it_stands_for_every_topic() {
        let mut subscription = Subscription::default();
        subscription.replace(vec![], pattern());
        assert!(subscription.is_active() && subscription.broker_regex().is_some());
        assert!(subscription.set_matches(vec![], true));
        assert_eq!(subscription.broker_regex(), None);
        subscription.replace(vec![ONE], pattern());
        assert_eq!(subscription.broker_regex(), None);
        subscription.clear();
        assert!(!subscription.is_active() && subscription.topics().is_empty());
    }
}
