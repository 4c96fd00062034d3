//! The regular expressions of a subscription, and which topics they match.
//!
//! As in librdkafka, a pattern starts with `^` and need not reach the end of the name. As in Java, it never
//! matches Kafka's internal topics.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use crate::error::{Error, ErrorKind};

const INTERNAL_TOPICS: [&str; 3] = ["__consumer_offsets", "__transaction_state", "__share_group_state"];
/// The plan leaves this much room for them in a heartbeat.
const MAX_BROKER_REGEX_BYTES: usize = 1_000;
const MAX_TEXT_BYTES: usize = 512 << 10;

pub(super) fn is_pattern(name: &str) -> bool {
    name.starts_with('^')
}

/// Whether a pattern keeps to the syntax that means the same to a broker's RE2: no flag but `i`, and no escape
/// but those of a topic name's punctuation and the usual classes.
fn is_plain(pattern: &str) -> bool {
    let has_usual_flags =
        pattern.split("(?").skip(1).all(|rest| [":", "i)", "i:"].iter().any(|flag| rest.starts_with(flag)));
    has_usual_flags
        && pattern.split('\\').skip(1).all(|rest| rest.starts_with(|next| ".-_dDwW".contains(next)))
}

/// One or more patterns, of which any may match.
pub(super) struct Pattern {
    /// The patterns as they were given, with `|` between them.
    text: String,
    regexes: Vec<Regex>,
    /// Topics whose names end in this never match.
    excluded_suffix: Option<&'static str>,
    broker_regex: Option<String>,
}

impl Pattern {
    /// `None` if there are no `patterns`.
    pub fn new(patterns: &[&str], excluded_suffix: Option<&'static str>) -> Result<Option<Self>, Error> {
        if patterns.is_empty() {
            return Ok(None);
        }
        // A broker matches the whole name.
        let groups: Vec<String> = patterns.iter().map(|pattern| format!("(?:{pattern})")).collect();
        let broker_regex = format!(".*(?:{}).*", groups.join("|"));
        if broker_regex.len() > MAX_TEXT_BYTES {
            return Err(Error::from(ErrorKind::InvalidArgument)
                .with_detail(format_args!("the patterns must come to less than {MAX_TEXT_BYTES} bytes")));
        }
        let regexes = patterns.iter().map(|pattern| compile(pattern)).collect::<Result<_, _>>()?;
        let mut pattern = Self { text: patterns.join("|"), regexes, excluded_suffix, broker_regex: None };
        // RE2 has no way to leave names out.
        let has_exclusions =
            excluded_suffix.is_some() || INTERNAL_TOPICS.iter().any(|name| pattern.finds(name));
        if !has_exclusions && is_plain(&pattern.text) && broker_regex.len() <= MAX_BROKER_REGEX_BYTES {
            pattern.broker_regex = Some(broker_regex);
        }
        Ok(Some(pattern))
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn matches(&self, name: &str) -> bool {
        let is_excluded = self.excluded_suffix.is_some_and(|suffix| name.ends_with(suffix));
        !is_excluded && !INTERNAL_TOPICS.contains(&name) && self.finds(name)
    }

    /// A regex with which a broker matches the same topics (KIP-848), if there is one.
    pub fn broker_regex(&self) -> Option<&str> {
        self.broker_regex.as_deref()
    }

    fn finds(&self, name: &str) -> bool {
        self.regexes.iter().any(|regex| regex.is_match(name))
    }
}

#[cfg(feature = "patterns")]
use regex_lite::Regex;

#[cfg(feature = "patterns")]
fn compile(pattern: &str) -> Result<Regex, Error> {
    /// A compiled pattern lies outside the budget, and a short one such as `(a{999}){999}` can be huge.
    const MAX_COMPILED_BYTES: usize = 64 << 10;

    regex_lite::RegexBuilder::new(pattern).size_limit(MAX_COMPILED_BYTES).build().map_err(|why| {
        Error::from(ErrorKind::InvalidArgument)
            .with_detail(format_args!("pattern {pattern} is not valid: {why}"))
    })
}

/// A build without patterns has none.
#[cfg(not(feature = "patterns"))]
enum Regex {}

#[cfg(not(feature = "patterns"))]
impl Regex {
    fn is_match(&self, _: &str) -> bool {
        match *self {}
    }
}

#[cfg(not(feature = "patterns"))]
fn compile(_: &str) -> Result<Regex, Error> {
    Err(crate::config::invalid("this build has no patterns: turn on pollka's Cargo feature `patterns`"))
}

#[cfg(all(test, feature = "patterns"))]
mod tests {
    use alloc::string::ToString;

    use super::*;

    fn pattern(patterns: &[&str]) -> Pattern {
        Pattern::new(patterns, None).unwrap().unwrap()
    }

    #[test]
    fn a_broker_that_matches_whole_names_finds_the_same_topics() {
        let names = ["ab", "abc", "cab", "b", "xb", "AB"];
        let cases: [(&[&str], &[&str]); 4] = [
            (&["^ab"], &["ab", "abc"]),
            (&["^ab$"], &["ab"]),
            (&["^c|b$"], &["ab", "cab", "b", "xb"]),
            (&["^(?i)x", "^ab$"], &["ab", "xb"]),
        ];
        for (patterns, expected) in cases {
            let pattern = pattern(patterns);
            let whole = Regex::new(&format!("^(?:{})$", pattern.broker_regex().unwrap())).unwrap();
            assert_eq!(Vec::from_iter(names.into_iter().filter(|name| pattern.matches(name))), expected);
            assert_eq!(Vec::from_iter(names.into_iter().filter(|name| whole.is_match(name))), expected);
        }
    }

    #[test]
    fn internal_and_excluded_topics_never_match_and_keep_the_pattern_from_the_broker() {
        let all = pattern(&["^.*"]);
        assert!(all.matches("_schemas") && !all.matches("__consumer_offsets"));
        assert_eq!(all.broker_regex(), None);
        let jobs = Pattern::new(&["^jobs"], Some("-failed")).unwrap().unwrap();
        assert!(jobs.matches("jobs-eu") && !jobs.matches("jobs-eu-failed"));
        assert_eq!(jobs.broker_regex(), None);
    }

    #[test]
    fn syntax_that_a_broker_reads_in_another_way_is_not_sent_to_it() {
        assert!(pattern(&[r"^(?:a|b)\.\d+"]).broker_regex().is_some());
        for text in [r"^\<ab", "^(?x) a b", r"^\b{start}ab"] {
            assert!(pattern(&[text]).matches("ab") && pattern(&[text]).broker_regex().is_none(), "{text}");
        }
    }

    #[test]
    fn a_pattern_that_is_malformed_or_too_large_is_refused_with_the_cause() {
        let refusal = |text: &str| Pattern::new(&[text], None).err().unwrap().to_string();
        assert!(refusal("^a)(b").contains("pattern ^a)(b is not valid"));
        assert!(refusal("^(a{999}){999}").contains("size limit"));
        assert!(refusal(&"^a".repeat(300_000)).contains("524288 bytes"));
    }

    #[test]
    fn patterns_that_are_too_long_for_a_heartbeat_are_matched_here() {
        let many = pattern(&["^a$"; 500]);
        assert!(many.matches("a") && many.broker_regex().is_none());
    }
}
