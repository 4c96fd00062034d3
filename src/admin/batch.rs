//! The items of one step: grouping them into requests, and giving each its outcome.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use super::attempt::{Attempt, Way};
use super::calls::lookup::Lookup;
use super::links::{Arrival, Flow, Links, RequestKey};
use super::question::{Draft, Question, Reply, Target, name_permission, too_large};
use super::routes::Routes;
use super::step::State;
use super::{CallOptions, Results};
use crate::cluster::ConnectionId;
use crate::error::{Error, ErrorKind};

/// A batch, whatever the type of its questions.
pub(super) trait Job: Send + Sync {
    fn send(&mut self, links: &mut Links<'_, '_>, routes: &Routes, timeout_ms: u32, options: CallOptions);

    fn awaits(&self, key: RequestKey) -> bool;

    fn receive(
        &mut self,
        links: &mut Links<'_, '_>,
        routes: &mut Routes,
        key: RequestKey,
        arrival: Arrival,
    ) -> Flow;

    /// Ends every open item with what stands in its way.
    fn expire(&mut self, links: &Links<'_, '_>);

    fn has_ended(&self) -> bool;

    /// What follows once it has ended.
    fn finish(self: Box<Self>) -> State;
}

type Next<A> = Box<dyn FnOnce(Results<A>) -> State + Send + Sync>;

pub(super) struct Batch<Q: Question> {
    items: Vec<Item<Q>>,
    flights: Vec<Flight<Q::Reply>>,
    /// What the answers so far, and the replies that are arriving, take.
    held_bytes: usize,
    options: CallOptions,
    next: Next<Q::Answer>,
}

struct Item<Q: Question> {
    question: Q,
    attempt: Attempt,
    stage: Stage<Q::Answer>,
}

enum Stage<A> {
    Waiting,
    InFlight,
    Ended(Result<A, Error>),
}

/// A request whose reply has not ended.
struct Flight<R> {
    key: RequestKey,
    items: Vec<usize>,
    purpose: Purpose<R>,
    held_bytes: usize,
}

enum Purpose<R> {
    Answers(R),
    Lookup(Lookup),
}

impl<R: Reply> Purpose<R> {
    fn reply(&mut self) -> &mut dyn Reply {
        match self {
            Self::Answers(reply) => reply,
            Self::Lookup(lookup) => lookup.reply(),
        }
    }
}

impl<Q: Question> Item<Q> {
    fn is_waiting(&self) -> bool {
        matches!(self.stage, Stage::Waiting)
    }

    fn has_ended(&self) -> bool {
        matches!(self.stage, Stage::Ended(_))
    }

    fn end(&mut self, outcome: Result<Q::Answer, Error>) {
        self.stage = Stage::Ended(
            outcome.map_err(|error| self.question.locate(name_permission(error, self.question.api()))),
        );
    }

    /// Ends the item, or has it asked again. Returns whether its route is now in doubt.
    fn settle(&mut self, outcome: Result<Q::Answer, Error>, links: &mut Links<'_, '_>) -> bool {
        self.stage = Stage::Waiting;
        match self.question.review(outcome) {
            Some(Err(error)) if Q::is_retriable(&error) => {
                self.attempt.back_off(error, links);
                if matches!(self.question.target(), Target::Controller) {
                    links.refresh_brokers();
                }
                return true;
            }
            Some(outcome) => self.end(outcome),
            None => {}
        }
        false
    }
}

impl<Q: Question> Batch<Q> {
    pub fn new(questions: Vec<Q>, next: Next<Q::Answer>) -> Self {
        let item = |question| Item { question, attempt: Attempt::default(), stage: Stage::Waiting };
        Self {
            items: questions.into_iter().map(item).collect(),
            flights: Vec::new(),
            held_bytes: 0,
            options: CallOptions::default(),
            next,
        }
    }

    /// The first of `queue`, and those after it that can share its request.
    fn choose(&self, way: Way, queue: &[usize]) -> Vec<usize> {
        let question = |index: usize| &self.items[index].question;
        if !matches!(way, Way::Ask(_)) {
            let first = question(queue[0]).target();
            return queue
                .iter()
                .copied()
                .filter(|&index| Lookup::covers(first, question(index).target()))
                .collect();
        }
        let mut chosen = Vec::new();
        for &index in queue {
            if chosen.len() == Q::MAX_ITEMS {
                break;
            }
            if !chosen.iter().rev().any(|&other| question(index).conflicts_with(question(other))) {
                chosen.push(index);
            }
        }
        chosen
    }

    /// Sends as many of `chosen` as there is room for. False if they must wait for room.
    fn send_some(
        &mut self,
        links: &mut Links<'_, '_>,
        id: ConnectionId,
        way: Way,
        mut chosen: Vec<usize>,
        timeout_ms: u32,
    ) -> bool {
        let error = loop {
            match self.send_request(links, id, way, &chosen, timeout_ms) {
                Ok(Some(flight)) => {
                    chosen.iter().for_each(|&index| self.items[index].stage = Stage::InFlight);
                    self.flights.push(flight);
                    return true;
                }
                Ok(None) if chosen.len() > 1 => chosen.truncate(chosen.len() / 2),
                Ok(None) => match links.check_room() {
                    Ok(()) => return false,
                    Err(error) => break error,
                },
                Err(error) => break error,
            }
        };
        for index in chosen {
            self.items[index].settle(Err(error.clone()), links);
        }
        true
    }

    /// `None` if there is no room for the request.
    fn send_request(
        &self,
        links: &mut Links<'_, '_>,
        id: ConnectionId,
        way: Way,
        chosen: &[usize],
        timeout_ms: u32,
    ) -> Result<Option<Flight<Q::Reply>>, Error> {
        let flight = |key, purpose| Flight { key, items: chosen.into(), purpose, held_bytes: 0 };
        let items: Vec<&Q> = chosen.iter().map(|&index| &self.items[index].question).collect();
        if !matches!(way, Way::Ask(_)) {
            let (lookup, api, body) = Lookup::start(items.iter().map(|question| question.target()));
            let key = links.send(id, api, links.version(id, api)?, false, body);
            links.need_brokers();
            return Ok(key.map(|key| flight(key, Purpose::Lookup(lookup))));
        }
        let api = items[0].api();
        self.options.check(api)?;
        let version = links.version(id, api)?;
        let epochs: Vec<i32> = chosen.iter().map(|&index| self.items[index].attempt.leader_epoch()).collect();
        let body = Q::body(Draft {
            items: &items,
            leader_epochs: &epochs,
            version,
            timeout_ms,
            options: self.options,
        })?;
        let key = links.send(id, api, version, Q::IS_HELD, body);
        Ok(key.map(|key| flight(key, Purpose::Answers(Q::Reply::default()))))
    }

    /// Gives each item of a flight its outcome.
    fn land(
        &mut self,
        place: usize,
        ending: Result<(), Error>,
        links: &mut Links<'_, '_>,
        routes: &mut Routes,
    ) {
        let mut flight = self.flights.swap_remove(place);
        self.held_bytes -= flight.held_bytes;
        if ending.is_ok() {
            flight.purpose.reply().teach(routes);
        }
        let mut is_kept = false;
        for (position, &index) in flight.items.iter().enumerate() {
            let item = &mut self.items[index];
            match &mut flight.purpose {
                Purpose::Answers(reply) => {
                    let outcome = ending.clone().and_then(|()| item.question.answer(reply, position));
                    let is_refused =
                        outcome.as_ref().is_err_and(|error| matches!(error.kind(), ErrorKind::Broker(_)));
                    if is_refused && self.options.reports_refusals {
                        item.end(outcome);
                        routes.forget(item.question.target());
                    } else if item.settle(outcome, links) {
                        routes.forget(item.question.target());
                    }
                    is_kept |= matches!(item.stage, Stage::Ended(Ok(_)));
                }
                Purpose::Lookup(lookup) => {
                    let found = ending.clone().and_then(|()| lookup.route(item.question.target()));
                    match item.attempt.note_lookup(found, links) {
                        Ok(()) => item.stage = Stage::Waiting,
                        Err(error) => item.end(Err(error)),
                    }
                }
            }
        }
        if is_kept {
            self.held_bytes += flight.purpose.reply().kept_bytes(flight.held_bytes);
        }
        links.wake();
    }
}

impl<Q: Question> Job for Batch<Q> {
    fn send(&mut self, links: &mut Links<'_, '_>, routes: &Routes, timeout_ms: u32, options: CallOptions) {
        self.options = options;
        let mut queues = BTreeMap::<Way, Vec<usize>>::new();
        for (index, item) in self.items.iter_mut().enumerate().filter(|(_, item)| item.is_waiting()) {
            let target = options.broker.map_or(item.question.target(), Target::Broker);
            if let Some(way) = item.attempt.way(target, links, routes) {
                queues.entry(way).or_default().push(index);
            }
        }
        for (way, mut queue) in queues {
            while !queue.is_empty()
                && let Some(id) = links.connection(way.destination())
                && self.send_some(links, id, way, self.choose(way, &queue), timeout_ms)
            {
                queue.retain(|&index| self.items[index].is_waiting());
            }
        }
    }

    fn awaits(&self, key: RequestKey) -> bool {
        self.flights.iter().any(|flight| flight.key == key)
    }

    fn receive(
        &mut self,
        links: &mut Links<'_, '_>,
        routes: &mut Routes,
        key: RequestKey,
        arrival: Arrival,
    ) -> Flow {
        let Some(place) = self.flights.iter().position(|flight| flight.key == key) else {
            return links.ignore(key, arrival);
        };
        let flight = &mut self.flights[place];
        let mut flow = Flow::More;
        let ending = match arrival {
            Arrival::Part(part) => {
                // Growing lists take up to twice what they hold.
                let room_bytes = (links.max_answer_bytes() / 2).saturating_sub(self.held_bytes);
                let added_bytes;
                (added_bytes, flow) = links.read(key, part, flight.purpose.reply(), room_bytes);
                flight.held_bytes += added_bytes;
                self.held_bytes += added_bytes;
                if added_bytes <= room_bytes {
                    return flow;
                }
                Err(too_large(links.max_answer_bytes()))
            }
            Arrival::Done { version } => links.finish(key, version, flight.purpose.reply()),
            Arrival::Lost => Err(ErrorKind::NoAnswer.into()),
        };
        self.land(place, ending, links, routes);
        flow
    }

    fn expire(&mut self, links: &Links<'_, '_>) {
        self.flights.clear();
        for item in self.items.iter_mut().filter(|item| !item.has_ended()) {
            let target = self.options.broker.map_or(item.question.target(), Target::Broker);
            item.end(Err(item.attempt.obstacle(target, links).after_timeout()));
        }
    }

    fn has_ended(&self) -> bool {
        self.items.iter().all(Item::has_ended)
    }

    fn finish(self: Box<Self>) -> State {
        let outcome = |item: Item<Q>| match item.stage {
            Stage::Ended(outcome) => outcome,
            Stage::Waiting | Stage::InFlight => Err(ErrorKind::NoAnswer.into()),
        };
        (self.next)(self.items.into_iter().map(outcome).collect())
    }
}
