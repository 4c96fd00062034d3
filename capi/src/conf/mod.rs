//! `rd_kafka_conf_t` and `rd_kafka_topic_conf_t`: properties as text, and callbacks.

mod callbacks;
mod calls;
mod certificates;
mod plugins;
mod table;
mod translate;

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::str::FromStr;

pub use self::callbacks::{Callbacks, Choose, OnCommit, OnLog, OnMessage, Resolve, Verify};
use self::table::{Level, Property};
use crate::event::{Event, Kind};
use crate::ffi::{Opaque, Text};

/// What has been set, by each property's main name.
#[derive(Clone, Default, PartialEq)]
pub struct Values(BTreeMap<&'static str, String>);

impl Values {
    fn set(&mut self, property: Property, value: Text) -> Result<(), String> {
        let text = str::from_utf8(value.bytes().unwrap_or_default());
        match text.map_err(|_| format!("{} is not UTF-8", property.name))? {
            "" => _ = self.0.remove(property.name),
            text => _ = self.0.insert(property.name, property.check(text)?),
        }
        Ok(())
    }

    fn get(&self, property: Property) -> Option<String> {
        self.0.get(property.name).cloned().or_else(|| property.default_value())
    }

    fn read<T: FromStr + Default>(&self, level: Level, name: &str) -> T {
        let property = level.find(name).expect("the library reads only what is in the table");
        self.get(property).and_then(|text| text.trim().parse().ok()).unwrap_or_default()
    }
}

#[derive(Clone, Default)]
pub struct Conf {
    values: Values,
    topic: Option<Box<TopicConf>>,
    pub callbacks: Callbacks,
    pub verify: Option<Verify>,
    pub interceptors: crate::interceptors::OfConf,
    pub opaque: Opaque,
    /// `enabled_events`, which every poll reads.
    events: c_int,
}

#[derive(Clone, Default)]
pub struct TopicConf {
    pub values: Values,
    pub opaque: Opaque,
    pub partitioner: Option<Choose>,
    /// The program wants to order its messages itself.
    pub has_own_order: bool,
}

impl Conf {
    /// A property's value or its default, without the space around it, as pollka reads it.
    pub fn read<T: FromStr + Default>(&self, name: &str) -> T {
        self.values.read(Level::Global, name)
    }

    pub fn is_set(&self, name: &str) -> bool {
        self.values.0.contains_key(name)
    }

    pub fn retain_properties(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.values.0.retain(|name, _| is_kept(name));
        self.events = self.read("enabled_events");
    }

    pub fn default_topic_conf(&self) -> TopicConf {
        self.topic.as_deref().cloned().unwrap_or_default()
    }

    pub fn has_event(&self, kind: Kind) -> bool {
        self.events & kind as c_int != 0
    }

    /// Whether the application has asked to hear of `kind`, one way or the other.
    pub fn wants(&self, kind: Kind) -> bool {
        self.has_event(kind) || self.callbacks.has(kind)
    }

    /// Whether `rd_kafka_queue_poll` serves the event itself, rather than returning it.
    pub fn is_for_callback(&self, event: &Event) -> bool {
        match event {
            Event::Notice(notice) if notice.on_commit.is_some() => true,
            _ => match event.kind() {
                // A line is on a queue of the program's only because `log.queue` has asked for that.
                Kind::Log => !self.has_event(Kind::Log) && !self.read::<bool>("log.queue"),
                Kind::Rebalance => !self.has_event(Kind::Rebalance),
                kind => self.callbacks.has(kind) && !self.has_event(kind),
            },
        }
    }
}

impl TopicConf {
    pub fn read<T: FromStr + Default>(&self, name: &str) -> T {
        self.values.read(Level::Topic, name)
    }
}
