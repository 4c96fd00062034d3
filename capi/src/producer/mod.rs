//! Producing. librdkafka sets acks, codec and timeouts for each topic and pollka for each client, so a
//! handle has one client for each such set of settings.

mod calls;
mod flush;
mod partitioner;
mod reports;
mod transactions;

use std::error::Error;

use pollka::{Producer, Record};

pub use self::flush::Reporting;
use self::partitioner::Choosers;
use self::reports::{Ticket, Wanted};
use crate::code::Code;
use crate::conf::{TopicConf, Values};
use crate::handle::Context;
use crate::topic::TopicId;

pub struct Producing {
    senders: Vec<Sender>,
    /// By topic.
    routes: Vec<Option<Route>>,
    choosers: Choosers,
    wanted: Wanted,
    max_queued: u64,
    /// The size of the values that are queued, and its limit.
    value_bytes: u64,
    max_value_bytes: u64,
    is_transactional: bool,
    /// `None` until the program asks for the id.
    has_taken_id: Option<bool>,
}

struct Sender {
    client: Producer,
    settings: Settings,
    topics: Vec<(pollka::Topic, TopicId)>,
    /// The deadline by which the watcher will wake.
    watched: Option<pollka::core::Instant>,
}

/// What the topics of one client have in common.
#[derive(PartialEq)]
struct Settings {
    values: Values,
    /// The application chooses the partitions.
    has_partitioner: bool,
}

impl Sender {
    fn knows(&self, topic: pollka::Topic) -> bool {
        self.client.topic_name(topic).is_some()
    }

    /// Wakes the watcher if it would sleep too long.
    #[inline]
    fn note_deadline(&mut self, cx: &mut Context) {
        let deadline = self.client.deadline();
        if deadline.is_some_and(|deadline| self.watched.is_none_or(|watched| deadline < watched)) {
            (self.watched, cx.needs_turn) = (deadline, true);
        }
    }
}

#[derive(Clone, Copy)]
struct Route {
    sender: usize,
    topic: pollka::Topic,
    /// The topic's messages that have not been reported.
    queued: u64,
}

impl Producing {
    pub fn new(cx: &Context) -> Result<Self, Box<dyn Error>> {
        let conf = &cx.handle.conf;
        let (senders, routes, choosers) = Default::default();
        let max_queued =
            Some(conf.read("queue.buffering.max.messages")).filter(|&max| max > 0).unwrap_or(u64::MAX);
        let max_value_bytes = conf.read::<u64>("queue.buffering.max.kbytes") << 10;
        let mut producing = Self {
            senders,
            routes,
            choosers,
            wanted: Wanted::of(conf),
            max_queued,
            value_bytes: 0,
            is_transactional: !conf.read::<String>("transactional.id").is_empty(),
            has_taken_id: None,
            max_value_bytes,
        };
        // Made now, so that settings which cannot work fail `rd_kafka_new`.
        if !cx.handle.is_consumer {
            producing.sender_for(cx, &conf.default_topic_conf())?;
        }
        Ok(producing)
    }

    pub fn clients(&mut self) -> impl Iterator<Item = &mut Producer> {
        self.senders.iter_mut().map(|sender| &mut sender.client)
    }

    #[inline]
    pub fn queued(&self) -> u64 {
        self.senders.iter().map(|sender| sender.client.queued_records()).sum()
    }

    pub fn drive(&mut self, cx: &mut Context) {
        for client in self.clients() {
            client.poll_io(0).unwrap_or_else(|error| cx.raise(Code::from(&error), error));
        }
    }

    /// How long the watcher may sleep, which it is about to.
    pub fn idle_ms(&mut self) -> Option<u32> {
        self.senders.iter_mut().for_each(|sender| sender.watched = sender.client.deadline());
        self.clients().filter_map(|client| client.watch_io().timeout_ms).min()
    }

    fn end_linger(&mut self, cx: &mut Context) {
        for sender in &mut self.senders {
            sender.client.end_linger();
            sender.note_deadline(cx);
        }
    }

    /// Whether a client has yet to learn of a topic that `metadata` shows. It then asks.
    pub fn lags_behind(&mut self, cx: &mut Context, metadata: &pollka::Metadata) -> bool {
        let led = metadata
            .topics
            .iter()
            .filter(|topic| topic.partitions.first().is_some_and(|first| first.leader.is_some()));
        let routes = led.filter_map(|topic| *self.routes.get(cx.topics.find(&topic.name)?)?);
        let mut lags = false;
        for route in Vec::from_iter(routes) {
            let sender = &mut self.senders[route.sender];
            if sender.knows(route.topic) && sender.client.leader(route.topic, 0).is_none() {
                lags |= sender.client.partition_count(route.topic, 0).is_err();
                sender.note_deadline(cx);
            }
        }
        lags
    }

    /// Lets a topic take new settings. False if it still has messages under the old ones.
    pub fn release(&mut self, topic: TopicId) -> bool {
        self.routes.get_mut(topic).is_none_or(|route| {
            route.take_if(|route| route.queued == 0);
            route.is_none()
        })
    }

    /// Finds the topic's client, or gives it one.
    #[inline]
    pub fn route(&mut self, cx: &mut Context, topic: TopicId) -> Result<(usize, pollka::Topic), Code> {
        match self.routes.get(topic) {
            // A client that has met many topics releases the idle ones.
            Some(Some(route)) if route.queued > 0 || self.senders[route.sender].knows(route.topic) => {
                Ok((route.sender, route.topic))
            }
            _ if cx.handle.is_consumer => Err(Code::INVALID_ARG),
            _ => self.add_route(cx, topic).map_err(|error| {
                let kind = error.downcast_ref::<pollka::Error>().map(pollka::Error::kind);
                // Every topic that the client has room for has messages queued, and one will soon have none.
                if matches!(kind, Some(pollka::ErrorKind::TableFull { table: "topics", .. })) {
                    cx.needs_turn = true;
                    return Code::QUEUE_FULL;
                }
                cx.log(libc::LOG_ERR, c"TOPIC", format!("topic {}: {error}", cx.topics.name(topic)));
                if kind == Some(pollka::ErrorKind::InvalidArgument) {
                    return Code::TOPIC_EXCEPTION;
                }
                error.downcast_ref::<pollka::Error>().map_or(Code::CRIT_SYS_RESOURCE, Code::from)
            }),
        }
    }

    #[cold]
    fn add_route(&mut self, cx: &mut Context, id: TopicId) -> Result<(usize, pollka::Topic), Box<dyn Error>> {
        let entry = &cx.topics[id];
        let index = self.sender_for(cx, &entry.conf)?;
        let sender = &mut self.senders[index];
        let topic = sender.client.topic(&entry.topic.name)?;
        sender.topics.retain(|&(known, _)| sender.client.topic_name(known).is_some());
        if !sender.topics.contains(&(topic, id)) {
            sender.topics.push((topic, id));
        }
        self.choosers.note(entry);
        self.routes.resize(self.routes.len().max(id + 1), None);
        self.routes[id] = Some(Route { sender: index, topic, queued: 0 });
        cx.needs_turn = true;
        Ok((index, topic))
    }

    fn sender_for(&mut self, cx: &Context, topic: &TopicConf) -> Result<usize, Box<dyn Error>> {
        if topic.has_own_order {
            let why = "pollka sends messages in the order in which they were produced";
            return Err(pollka::Error::from(pollka::ErrorKind::InvalidSetting).with_detail(why).into());
        }
        let settings =
            Settings { values: topic.values.clone(), has_partitioner: topic.partitioner.is_some() };
        if let Some(index) = self.senders.iter().position(|sender| sender.settings == settings) {
            return Ok(index);
        }
        if let Some(only) = self.senders.first().filter(|_| self.is_transactional) {
            // An empty configuration, which bindings make for every topic, asks for nothing.
            if settings == (Settings { values: Values::default(), has_partitioner: false })
                && !only.settings.has_partitioner
            {
                return Ok(0);
            }
            let why = "with transactional.id, all topics have the default topic configuration";
            return Err(pollka::Error::from(pollka::ErrorKind::InvalidSetting).with_detail(why).into());
        }
        let mut config = cx.handle.conf.for_producer(&cx.access.config, topic)?;
        if !cx.handle.chains().acknowledgement.is_empty() {
            config = config.report_records(true);
        }
        if settings.has_partitioner {
            config = config
                .partitioner(self.choosers.partitioner(cx.handle.conf.read("sticky.partitioning.linger.ms")));
        }
        let mut client = Producer::new(config)?;
        // librdkafka has no idempotence by default, so its programs run where there can be none.
        if !cx.handle.conf.is_set("enable.idempotence") && !self.is_transactional {
            client.make_idempotence_optional();
        }
        cx.access.grant(&mut client)?;
        cx.handle.watch_also(client.watch().fd)?;
        self.senders.push(Sender { client, settings, topics: Vec::new(), watched: None });
        Ok(self.senders.len() - 1)
    }

    /// Queues a record of the route's topic. The ticket is kept only if that succeeds.
    #[inline]
    fn send(
        &mut self,
        cx: &mut Context,
        id: TopicId,
        record: Record<'_>,
        ticket: &Ticket,
    ) -> Result<(), Code> {
        if cx.fatal.is_some() {
            return Err(Code::FATAL);
        }
        // Reports that wait on the queue count, as they do in librdkafka.
        let has_too_many = self.queued() + self.waiting_reports(cx) >= self.max_queued;
        let value_bytes = self.value_bytes + record.value.map_or(0, <[u8]>::len) as u64;
        // A value above the limit goes alone, or a caller that blocks would wait for ever.
        if has_too_many || (value_bytes > self.max_value_bytes && self.value_bytes > 0) {
            return Err(Code::QUEUE_FULL);
        }
        let route = self.routes[id].as_mut().ok_or(Code::STATE)?;
        let sender = &mut self.senders[route.sender];
        let is_read_later = self.wanted != Wanted::None
            || sender.settings.has_partitioner
            || !cx.handle.chains().acknowledgement.is_empty();
        let token = ticket.issue(is_read_later, record.timestamp_ms.is_some());
        let produced = sender.client.produce(record.token(token));
        sender.note_deadline(cx);
        if produced.is_ok() {
            (route.queued, self.value_bytes) = (route.queued + 1, value_bytes);
        }
        produced.map_err(|error| {
            Ticket::redeem(token);
            pollka::ErrorKind::Produce(error).into()
        })
    }
}
