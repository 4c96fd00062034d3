//! Describing and altering the configs of topics, brokers and groups.

use std::ffi::{CStr, CString, c_char, c_int};

use pollka::{ConfigChange, ConfigEntry, ConfigResource, ConfigSource};

use super::options::Options;
use super::requests::{Asking, Fallible, Items, Request, Verdict, invalid, items, name_in, none};
use crate::code::Code;
use crate::error::Error;
use crate::event::{Kind, Taken};
use crate::ffi::{Many, Out, Text, c_string, destroyers, getters, or_null};
use crate::handle::Handle;
use crate::queue::QueueRef;

const TOPIC: c_int = 2;
const GROUP: c_int = 3;
const BROKER: c_int = 4;
const SET: c_int = 0;
const DELETE: c_int = 1;
const APPEND: c_int = 2;
const SUBTRACT: c_int = 3;
const DEFAULT_SOURCE: c_int = 5;
const SOURCES: [&CStr; 9] = [
    c"UNKNOWN_CONFIG",
    c"DYNAMIC_TOPIC_CONFIG",
    c"DYNAMIC_BROKER_CONFIG",
    c"DYNAMIC_DEFAULT_BROKER_CONFIG",
    c"STATIC_BROKER_CONFIG",
    c"DEFAULT_CONFIG",
    c"UNSUPPORTED",
    c"UNSUPPORTED",
    c"GROUP_CONFIG",
];

/// Both what a program asks about, and the answer.
#[derive(Clone)]
struct Resource {
    kind: c_int,
    verdict: Verdict,
    changes: Vec<(c_int, String, String)>,
    entries: Items<Entry>,
}

#[derive(Clone)]
struct Entry {
    name: CString,
    value: Option<CString>,
    source: c_int,
    is_read_only: bool,
    is_sensitive: bool,
}

impl From<ConfigEntry> for Entry {
    fn from(entry: ConfigEntry) -> Self {
        let source = match entry.source {
            ConfigSource::Topic => 1,
            ConfigSource::Broker => 2,
            ConfigSource::AllBrokers => 3,
            ConfigSource::BrokerFile => 4,
            ConfigSource::Default => DEFAULT_SOURCE,
            ConfigSource::Group => 8,
            _ => 0,
        };
        let ConfigEntry { name, value, is_read_only, is_sensitive, .. } = entry;
        Self { name: c_string(name), value: value.map(c_string), source, is_read_only, is_sensitive }
    }
}

impl Resource {
    /// What it names, and the source of the configs that are set on just that.
    fn target(&self) -> Fallible<(ConfigResource<'_>, ConfigSource)> {
        Ok(match (self.kind, self.verdict.name.to_str().unwrap_or_default()) {
            (TOPIC, name) => (ConfigResource::Topic(name), ConfigSource::Topic),
            (GROUP, name) => (ConfigResource::Group(name), ConfigSource::Group),
            (BROKER, "") => (ConfigResource::AllBrokers, ConfigSource::AllBrokers),
            (BROKER, id) => {
                let id = id.parse().map_err(|_| invalid(format_args!("{id:?} is not a broker's id")))?;
                (ConfigResource::Broker(id), ConfigSource::Broker)
            }
            _ => return Err(invalid("only topics, groups and brokers have configs")),
        })
    }

    fn apply(&self, kind: Kind, asking: &mut Asking<'_>) -> Fallible<Fallible<Vec<ConfigEntry>>> {
        let (target, own_source) = match self.target() {
            Ok(found) => found,
            Err(error) => return Ok(Err(error)),
        };
        let found = match kind {
            Kind::IncrementalAlterConfigs => Ok(Vec::new()),
            _ => asking.alone(|admin, ms| admin.submit_describe_configs(&[target], ms))?,
        };
        let (Ok(entries), false) = (&found, kind == Kind::DescribeConfigs) else { return Ok(found) };
        // The older call replaces all of a resource's configs, so it resets those that it does not name.
        let is_unnamed = |entry: &&ConfigEntry| {
            entry.source == own_source && !self.changes.iter().any(|change| change.1 == entry.name)
        };
        let resets = entries.iter().filter(is_unnamed).map(|entry| ConfigChange::Delete(&entry.name));
        let named = self.changes.iter().map(|(operation, name, value)| match *operation {
            SET => ConfigChange::Set(name, value),
            APPEND => ConfigChange::Append(name, value),
            SUBTRACT => ConfigChange::Subtract(name, value),
            _ => ConfigChange::Delete(name),
        });
        let changes: Vec<_> = resets.chain(named).collect();
        Ok(asking
            .alone(|admin, ms| admin.submit_alter_configs(&[(target, &changes)], ms))?
            .map(|()| Vec::new()))
    }

    fn answer(mut self, kind: Kind, asking: &mut Asking<'_>) -> Fallible<Self> {
        match self.apply(kind, asking)? {
            Ok(entries) => self.entries = entries.into_iter().map(Entry::from).collect(),
            Err(error) => self.verdict.error = Some(error),
        }
        Ok(self)
    }
}

macro_rules! calls {
    ($($kind:ident $call:ident $resources:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $call(handle: &Handle, resources: Many<&Resource>, count: usize, options: Option<&Options>, queue: &QueueRef) {
            let resources: Vec<Resource> = resources.slice(count).iter().copied().cloned().collect();
            Request(handle, options, queue).run(Kind::$kind, |asking| {
                resources.into_iter().map(|resource| resource.answer(Kind::$kind, asking)).collect::<Fallible<Items<_>>>()
            });
        }

        getters! { $resources(taken: Taken, count: Out<usize>) -> *const Box<Resource> = items(taken, count); }
    )*};
}

calls! {
    DescribeConfigs rd_kafka_DescribeConfigs rd_kafka_DescribeConfigs_result_resources
    AlterConfigs rd_kafka_AlterConfigs rd_kafka_AlterConfigs_result_resources
    IncrementalAlterConfigs rd_kafka_IncrementalAlterConfigs rd_kafka_IncrementalAlterConfigs_result_resources
}

destroyers! { Resource: rd_kafka_ConfigResource_destroy rd_kafka_ConfigResource_destroy_array; }

getters! {
    rd_kafka_ConfigResource_type(resource: Resource) -> c_int = resource.kind;
    rd_kafka_ConfigResource_name(resource: Resource) -> *const c_char = resource.verdict.name.as_ptr();
    rd_kafka_ConfigResource_error(resource: Resource) -> Code = resource.verdict.code();
    rd_kafka_ConfigResource_error_string(resource: Resource) -> *const c_char = resource.verdict.reason();
    rd_kafka_ConfigResource_configs(resource: Resource, count: Out<usize>) -> *const Box<Entry> = resource.entries.give(count);
    rd_kafka_ConfigEntry_name(entry: Entry) -> *const c_char = entry.name.as_ptr();
    rd_kafka_ConfigEntry_value(entry: Entry) -> *const c_char = or_null(&entry.value);
    rd_kafka_ConfigEntry_source(entry: Entry) -> c_int = entry.source;
    rd_kafka_ConfigEntry_is_read_only(entry: Entry) -> c_int = entry.is_read_only.into();
    rd_kafka_ConfigEntry_is_default(entry: Entry) -> c_int = (entry.source == DEFAULT_SOURCE).into();
    rd_kafka_ConfigEntry_is_sensitive(entry: Entry) -> c_int = entry.is_sensitive.into();
    // pollka does not ask for synonyms.
    rd_kafka_ConfigEntry_is_synonym(_entry: Entry) -> c_int = 0;
    rd_kafka_ConfigEntry_synonyms(_entry: Entry, count: Out<usize>) -> *const Box<Entry> = none(count);
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_ConfigSource_name(source: c_int) -> *const c_char {
    name_in(&SOURCES, source)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_ConfigResource_new(kind: c_int, name: Text) -> Option<Box<Resource>> {
    name.bytes().filter(|_| kind >= 0)?;
    let verdict = Verdict { name: c_string(name.text()), ..Verdict::default() };
    Some(Box::new(Resource { kind, verdict, changes: Vec::new(), entries: Items::default() }))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_ConfigResource_set_config(resource: &mut Resource, name: Text, value: Text) -> Code {
    rd_kafka_ConfigResource_add_incremental_config(resource, name, SET, value)
        .map_or(Code::NONE, |error| error.code)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_ConfigResource_add_incremental_config(
    resource: &mut Resource,
    name: Text,
    operation: c_int,
    value: Text,
) -> Option<Box<Error>> {
    if name.text().is_empty()
        || !(SET..=SUBTRACT).contains(&operation)
        || (operation != DELETE && value.bytes().is_none())
    {
        return Some(invalid("a change needs a name, an operation, and a value unless it deletes"));
    }
    resource.changes.push((operation, name.text().into(), value.text().into()));
    None
}
