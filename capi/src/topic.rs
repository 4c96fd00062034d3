//! `rd_kafka_topic_t`. A handle keeps each of its topics for life, so a message's `rkt` outlives the
//! program's own reference.

use std::collections::HashMap;
use std::ffi::{CString, c_char, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::code::Code;
use crate::conf::TopicConf;
use crate::ffi::{Opaque, Text, c_string, guard};
use crate::handle::Handle;

pub type TopicId = usize;

pub struct Topic {
    pub id: TopicId,
    pub name: String,
    pub handle: &'static Handle,
    c_name: CString,
    opaque: AtomicPtr<c_void>,
}

impl Topic {
    pub fn opaque(&self) -> Opaque {
        Opaque(self.opaque.load(Ordering::Relaxed))
    }
}

pub struct Entry {
    pub topic: Arc<Topic>,
    pub conf: TopicConf,
}

#[derive(Default)]
pub struct Topics {
    entries: Vec<Entry>,
    ids: HashMap<String, TopicId>,
}

impl Topics {
    pub fn find(&self, name: &str) -> Option<TopicId> {
        self.ids.get(name).copied()
    }

    /// Finds a topic, or adds it with the default settings.
    pub fn id_of(&mut self, handle: &'static Handle, name: &str) -> TopicId {
        self.find(name).unwrap_or_else(|| {
            let (id, conf) = (self.entries.len(), handle.conf.default_topic_conf());
            let opaque = AtomicPtr::new(conf.opaque.0);
            let topic = Topic { id, name: name.into(), handle, c_name: c_string(name), opaque };
            self.entries.push(Entry { topic: Arc::new(topic), conf });
            self.ids.insert(name.into(), id);
            id
        })
    }

    pub fn name(&self, id: TopicId) -> &str {
        &self[id].topic.name
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| &*entry.topic.name)
    }

    pub fn pointer(&self, id: TopicId) -> *const Topic {
        Arc::as_ptr(&self[id].topic)
    }
}

impl std::ops::Index<TopicId> for Topics {
    type Output = Entry;

    fn index(&self, id: TopicId) -> &Entry {
        &self.entries[id]
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_new(
    handle: &'static Handle,
    name: Text,
    conf: Option<Box<TopicConf>>,
) -> *const Topic {
    let open = || {
        name.bytes().ok_or(Code::INVALID_ARG)?;
        let state = &mut *handle.lock();
        let id = state.cx.topics.id_of(handle, &name.text());
        let entry = &mut state.cx.topics.entries[id];
        // A topic that is in use keeps its settings. Changing them could also reorder its messages.
        if let Some(conf) = conf
            && Arc::strong_count(&entry.topic) == 1
            && state.producer.release(id)
        {
            entry.topic.opaque.store(conf.opaque.0, Ordering::Relaxed);
            entry.conf = *conf;
        }
        // As in librdkafka, an illegal name fails the topic's messages.
        if state.consumer.is_none()
            && let Err(code) = state.producer.route(&mut state.cx, id)
            && code != Code::TOPIC_EXCEPTION
        {
            return Err(code);
        }
        Ok(Arc::into_raw(state.cx.topics[id].topic.clone()))
    };
    guard(|| Code::remember(open()).unwrap_or_default())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_topic_destroy(topic: *const Topic) {
    // SAFETY: `rd_kafka_topic_new` gave out this count.
    unsafe { Arc::decrement_strong_count(topic) }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_name(topic: &Topic) -> *const c_char {
    topic.c_name.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_opaque(topic: &Topic) -> Opaque {
    topic.opaque()
}
