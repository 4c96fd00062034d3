//! An encoded reply, with what the parser must find in it.

use std::format;
use std::string::String;
use std::vec::Vec;

use kafka_protocol::messages::ResponseHeader;
use kafka_protocol::protocol::{Encodable, HeaderVersion};

use super::{Topic, unknown_tags};
use crate::error::LinkError;
use crate::wire::fields::COUNT;
use crate::wire::parser::{LOOKAHEAD_BYTES, Parsed, Parser};
use crate::wire::schema::Part;
use crate::wire::{Api, Uuid};

pub struct Reply {
    api: Api,
    version: u8,
    pub label: String,
    /// What follows the correlation id.
    pub bytes: Vec<u8>,
    stops: Vec<Stop>,
}

/// One return of the parser, and the fields that it must hold then.
#[derive(Debug)]
pub struct Stop {
    parsed: Parsed,
    ints: Vec<(u8, i64)>,
    pub text: Option<String>,
    pub uuid: Option<Uuid>,
    pub bytes: Vec<u8>,
}

impl Reply {
    pub fn new(api: Api, version: u8) -> Self {
        Self { api, version, label: format!("{api:?} v{version}"), bytes: Vec::new(), stops: Vec::new() }
    }

    /// How a field that came with version `first` reads.
    pub fn since(&self, first: u8, value: i64) -> i64 {
        if self.version >= first { value } else { -1 }
    }

    pub fn expect(&mut self, part: Part, ints: impl IntoIterator<Item = (u8, i64)>) -> &mut Stop {
        self.stop(Parsed::Part(part), ints.into_iter().collect())
    }

    /// Expects a topic, and makes its partitions.
    pub fn topic<T>(
        &mut self,
        topic: Topic,
        by_id: bool,
        mut make: impl FnMut(&mut Self, i32) -> T,
    ) -> Vec<T> {
        let stop = self.expect(Part::Topic, [(COUNT.slot, topic.partitions.len() as i64)]);
        (stop.text, stop.uuid) = ((!by_id).then(|| topic.name.into()), by_id.then_some(topic.id));
        topic.each(|index| make(self, index))
    }

    /// Encodes the whole message, and expects its end.
    pub fn end<M: Encodable + HeaderVersion>(
        &mut self,
        message: M,
        ints: impl IntoIterator<Item = (u8, i64)>,
    ) {
        let header = ResponseHeader::default().with_unknown_tagged_fields(unknown_tags());
        header.encode(&mut self.bytes, M::header_version(self.version.into())).expect(&self.label);
        message.encode(&mut self.bytes, self.version.into()).expect(&self.label);
        self.bytes.drain(..size_of::<i32>());
        self.stop(Parsed::End, ints.into_iter().collect());
    }

    /// Parses the first `len` bytes as a whole reply, which arrives in pieces of `sizes` over and over.
    pub fn parse(&self, len: usize, sizes: &[usize]) -> Result<(), LinkError> {
        // The next reply follows at once, and must be left alone.
        let stream = [&self.bytes[..len], &[0xff; 20]].concat();
        let (mut sizes, mut taken, mut arrived) = (sizes.iter().cycle(), 0, 0);
        let mut parser = Parser::default();
        parser.start(self.api, self.version, len, 0);
        for (index, stop) in self.stops.iter().enumerate() {
            let parsed = loop {
                let mut input = &stream[taken..arrived];
                let parsed = parser.advance(&mut input)?;
                taken = arrived - input.len();
                if parsed != Parsed::NeedMore {
                    break parsed;
                }
                assert!(input.len() < LOOKAHEAD_BYTES && arrived < len, "{} is stuck", self.label);
                arrived = stream.len().min(arrived + sizes.next().unwrap());
            };
            let (fields, raw) = (&parser.fields, &stream[taken..taken + parser.raw_left()]);
            let is_expected = parsed == stop.parsed
                && stop.ints.iter().all(|&(field, value)| fields.slot(field) == value)
                && stop.text.as_ref().is_none_or(|text| fields.text() == text)
                && stop.uuid.is_none_or(|uuid| fields.uuid == uuid)
                && raw == stop.bytes;
            assert!(is_expected, "{}, stop {index}: {parsed:?} {fields:?} is not {stop:?}", self.label);
            parser.bypass(raw.len());
            taken += raw.len();
            arrived = arrived.max(taken);
        }
        assert_eq!(taken, len, "{}", self.label);
        Ok(())
    }

    fn stop(&mut self, parsed: Parsed, ints: Vec<(u8, i64)>) -> &mut Stop {
        self.stops.push(Stop { parsed, ints, text: None, uuid: None, bytes: Vec::new() });
        self.stops.last_mut().unwrap()
    }
}
