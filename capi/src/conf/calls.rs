//! The calls that make, set, read and list configurations.

use std::ffi::{c_char, c_int};
use std::fmt::Write;

use super::table::{Level, Property};
use super::{Choose, Conf, TopicConf, Values};
use crate::ffi::{Buffer, Many, Opaque, Out, Text, c_string, guard, malloced};
use crate::handle::Handle;

const UNKNOWN: c_int = -2;
pub(super) const INVALID: c_int = -1;
pub(super) const OK: c_int = 0;

impl Values {
    fn dump(&self, level: Level, count: Out<usize>) -> *mut *mut c_char {
        let pairs = level.all().filter_map(|property| {
            let value = self.get(property)?;
            Some([
                malloced(property.name),
                malloced(if property.is_secret() { "[redacted]" } else { &value }),
            ])
        });
        let texts: Box<[_]> = pairs.flatten().collect();
        count.set(texts.len());
        Box::into_raw(texts).cast()
    }
}

impl Conf {
    /// `None` if there is no such property.
    fn set(&mut self, name: &str, value: Text) -> Option<Result<(), String>> {
        let Some(property) = Level::Global.find(name) else {
            let property = find_for_topic(name)?;
            return Some(self.topic.get_or_insert_default().values.set(property, value));
        };
        let mut result = self.values.set(property, value);
        if property.name == super::plugins::PROPERTY {
            result = result.and_then(|()| self.load_plugins());
        }
        self.events = self.read("enabled_events");
        Some(result)
    }

    fn get(&self, name: &str) -> Option<String> {
        match Level::Global.find(name) {
            Some(property) => self.values.get(property),
            None => self.default_topic_conf().get(name),
        }
    }
}

impl TopicConf {
    fn set(&mut self, name: &str, value: Text) -> Option<Result<(), String>> {
        Some(self.values.set(find_for_topic(name)?, value))
    }

    fn get(&self, name: &str) -> Option<String> {
        self.values.get(find_for_topic(name)?)
    }
}

/// A topic's property may be set on the global configuration, with or without `topic.` before it.
fn find_for_topic(name: &str) -> Option<Property> {
    Level::Topic.find(name.strip_prefix("topic.").unwrap_or(name))
}

fn answer(result: Option<Result<(), String>>, name: Text, reason: Buffer, size: usize) -> c_int {
    match result {
        Some(Ok(())) => OK,
        Some(Err(why)) => {
            reason.write(size, why);
            INVALID
        }
        None => {
            reason.write(size, format_args!("No such configuration property: {:?}", name.text()));
            UNKNOWN
        }
    }
}

fn give(value: Option<String>, buffer: Buffer, size: &mut usize) -> c_int {
    let Some(value) = value else { return UNKNOWN };
    // With no buffer, the size need not have been set.
    if !buffer.is_null() {
        buffer.write(*size, &value);
    }
    *size = value.len() + 1;
    OK
}

macro_rules! at_each_level {
    ($(
        $level:ident $conf:ident:
        $new:ident $get:ident $dump:ident $set_opaque:ident
    )*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $new() -> Box<$conf> {
            Box::default()
        }

        #[unsafe(no_mangle)]
        extern "C" fn $get(conf: &$conf, name: Text, buffer: Buffer, size: &mut usize) -> c_int {
            guard(|| give(conf.get(&name.text()), buffer, size))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $dump(conf: &$conf, count: Out<usize>) -> *mut *mut c_char {
            guard(|| conf.values.dump(Level::$level, count))
        }

        #[unsafe(no_mangle)]
        extern "C" fn $set_opaque(conf: &mut $conf, opaque: Opaque) {
            conf.opaque = opaque;
        }
    )*};
}

at_each_level! {
    Global Conf: rd_kafka_conf_new rd_kafka_conf_get rd_kafka_conf_dump rd_kafka_conf_set_opaque
    Topic TopicConf: rd_kafka_topic_conf_new rd_kafka_topic_conf_get rd_kafka_topic_conf_dump rd_kafka_topic_conf_set_opaque
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_conf_set(
    conf: &mut Conf,
    name: Text,
    value: Text,
    reason: Buffer,
    size: usize,
) -> c_int {
    guard(|| {
        let intercepted = conf.intercept_set(name.c_str().unwrap_or_default(), value.c_str(), reason, size);
        intercepted.unwrap_or_else(|| answer(conf.set(&name.text(), value), name, reason, size))
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_conf_dup(conf: &Conf) -> Box<Conf> {
    conf.copy_without(&[])
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_conf_dup_filter(conf: &Conf, count: usize, filters: Many<Text>) -> Box<Conf> {
    conf.copy_without(filters.slice(count))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_conf_destroy(conf: Option<Box<Conf>>) {
    conf.iter().for_each(|conf| conf.intercept_destroy());
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_conf_set(
    conf: &mut TopicConf,
    name: Text,
    value: Text,
    reason: Buffer,
    size: usize,
) -> c_int {
    guard(|| answer(conf.set(&name.text(), value), name, reason, size))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_conf_dup(conf: &TopicConf) -> Box<TopicConf> {
    Box::new(conf.clone())
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_conf_destroy(_: Option<Box<TopicConf>>) {}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_conf(handle: &Handle) -> &Conf {
    &handle.conf
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_conf_dump_free(texts: *mut *mut c_char, count: usize) {
    // SAFETY: these are the array and the count that `dump` gave out.
    let texts = unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(texts, count)) };
    // SAFETY: each text is from `malloced`.
    texts.iter().for_each(|text| unsafe { libc::free(text.cast()) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_conf_properties_show(file: *mut libc::FILE) {
    guard(|| {
        let mut text = String::new();
        for level in [Level::Global, Level::Topic] {
            _ = writeln!(
                text,
                "## {level:?} configuration properties\n\nProperty | Default | On pollka\n---|---|---"
            );
            for property in level.all() {
                let default = property.default_value().unwrap_or_default();
                _ = writeln!(text, "{} | {default} | {}", property.name, property.description());
            }
            text.push('\n');
        }
        // SAFETY: the header asks for an open file.
        unsafe { libc::fputs(c_string(text).as_ptr(), file) };
    });
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_get_debug_contexts() -> *const c_char {
    c"broker,all".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_conf_set_events(conf: &mut Conf, events: c_int) {
    conf.events = events;
    conf.values.0.insert("enabled_events", events.to_string());
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_conf_set_default_topic_conf(conf: &mut Conf, topic: Option<Box<TopicConf>>) {
    conf.topic = topic;
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_conf_get_default_topic_conf(conf: &mut Conf) -> Option<&mut TopicConf> {
    conf.topic.as_deref_mut()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_default_topic_conf_dup(handle: &Handle) -> Box<TopicConf> {
    Box::new(handle.conf.default_topic_conf())
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_conf_set_partitioner_cb(conf: &mut TopicConf, choose: Option<Choose>) {
    conf.partitioner = choose;
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_conf_enable_sasl_queue(conf: &mut Conf, is_enabled: c_int) {
    conf.values.0.insert("enable_sasl_queue", (is_enabled != 0).to_string());
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_conf_set_msg_order_cmp(conf: &mut TopicConf, compare: Opaque) {
    conf.has_own_order = !compare.0.is_null();
}
