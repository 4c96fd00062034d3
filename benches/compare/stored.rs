//! What a producer has left in the broker's log.

use std::io::{Read, Write};
use std::net::TcpStream;

use kafka_protocol::messages::describe_log_dirs_request::DescribableLogDirTopic;
use kafka_protocol::messages::{
    ApiKey, DescribeLogDirsRequest, DescribeLogDirsResponse, RequestHeader, TopicName,
};
use kafka_protocol::protocol::{Decodable, Encodable, StrBytes};

use crate::job::Job;
use crate::measure::Result;
use crate::support::Topic;

/// Fails unless the partitions got the records in turn. With the benchmark's keys, only murmur2 does that.
pub fn check_spread(job: &Job) -> Result<()> {
    let partitions = job.row.partitions as u64;
    for index in 0..partitions {
        let expected = job.records / partitions + u64::from(index < job.records % partitions);
        let (name, found) = (job.client.name(), job.topic.watermarks(index as i32).1 as u64);
        if found != expected {
            return Err(format!("{name} put {found} records in partition {index}, not {expected}").into());
        }
    }
    Ok(())
}

/// The size of a topic's logs, on a cluster of one broker.
pub fn bytes(topic: &Topic, partitions: i32) -> Result<i64> {
    // The last version whose reply has only a correlation id before it.
    const VERSION: i16 = 1;
    let name = TopicName(StrBytes::from_string(topic.name().to_owned()));
    let wanted =
        DescribableLogDirTopic::default().with_topic(name).with_partitions((0..partitions).collect());
    let header = RequestHeader::default()
        .with_request_api_key(ApiKey::DescribeLogDirs as i16)
        .with_request_api_version(VERSION);
    let mut request = Vec::new();
    header.encode(&mut request, ApiKey::DescribeLogDirs.request_header_version(VERSION))?;
    DescribeLogDirsRequest::default().with_topics(Some(vec![wanted])).encode(&mut request, VERSION)?;

    let mut socket = TcpStream::connect(topic.cluster().bootstrap())?;
    socket.write_all(&[&(request.len() as u32).to_be_bytes()[..], &request].concat())?;
    let mut len = [0; 4];
    socket.read_exact(&mut len)?;
    let mut reply = vec![0; u32::from_be_bytes(len) as usize];
    socket.read_exact(&mut reply)?;

    let response = DescribeLogDirsResponse::decode(&mut &reply[4..], VERSION)?;
    let logs = response.results.iter().flat_map(|folder| &folder.topics).flat_map(|topic| &topic.partitions);
    Ok(logs.map(|log| log.partition_size).sum())
}
