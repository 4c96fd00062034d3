//! A subscription by regular expression, which the coordinator resolves in the consumer protocol.

use std::string::String;

#[derive(Debug)]
pub(in crate::mock) struct Pattern {
    text: String,
    #[cfg(feature = "patterns")]
    whole_name: regex_lite::Regex,
}

impl Pattern {
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

#[cfg(feature = "patterns")]
impl Pattern {
    pub fn new(text: &str) -> Result<Self, String> {
        let compile = |text: &str| {
            regex_lite::Regex::new(text)
                .map_err(|error| std::format!("The regular expression is not valid: {error}"))
        };
        // The brackets below would mend a pattern such as `a)(b`.
        compile(text)?;
        Ok(Self { text: text.into(), whole_name: compile(&std::format!("^(?:{text})$"))? })
    }

    /// Kafka matches the whole name.
    pub fn matches(&self, topic: &str) -> bool {
        self.whole_name.is_match(topic)
    }
}

#[cfg(not(feature = "patterns"))]
impl Pattern {
    pub fn new(_: &str) -> Result<Self, String> {
        Err("The mock was built without pollka's feature `patterns`".into())
    }

    pub fn matches(&self, _: &str) -> bool {
        false
    }
}
