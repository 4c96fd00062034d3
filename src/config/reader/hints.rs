//! What to say about a name that no client has.

use alloc::format;
use alloc::vec::Vec;

use super::foreign;
use crate::config::properties;
use crate::error::{Error, ErrorKind};

/// A slip under one of these costs protection, records or memory, so it is never passed over.
const GUARDED_PREFIXES: [&str; 9] =
    ["ssl.", "https.", "sasl.", "security.", "spool.", "memory.", "enable.", "group.", "transaction"];
const MAX_HINT_DISTANCE: usize = 5;

pub(in crate::config) fn unknown_property(name: &str) -> Error {
    // What follows a space or a colon may be a password whose `=` was forgotten.
    let name = name.trim().split([' ', '\t', ':', '=']).next().unwrap_or_default();
    let hint = nearest(name).map(|nearest| format!("; the nearest is {nearest}")).unwrap_or_default();
    Error::from(ErrorKind::UnknownProperty).with_detail(format_args!("{name:?}{hint}"))
}

/// The name that `typed` is a slip for, if one is near enough.
pub(super) fn nearest(typed: &str) -> Option<&'static str> {
    let near = known_names().filter_map(|known| {
        let limit = (known.len() / 4).clamp(1, MAX_HINT_DISTANCE);
        let distance = (known.len().abs_diff(typed.len()) <= limit).then(|| edit_distance(known, typed))?;
        (distance <= limit).then_some((distance, known))
    });
    near.min_by_key(|&(distance, _)| distance).map(|(_, known)| known)
}

fn known_names() -> impl Iterator<Item = &'static str> {
    let own = properties::ALL.iter().flat_map(|property| property.names.iter().copied());
    own.chain(foreign::all().map(|foreign| foreign.name))
}

/// The setting that a lost line end has made part of `value`, where its password could be shown or sent.
pub(super) fn swallowed(value: &str) -> Option<&'static str> {
    let starts = value.match_indices('=').map(|(at, _)| value[..at].trim_end());
    let mut starts = starts.filter(|start| start.contains('.'));
    starts.find_map(|start| known_names().find(|name| name.contains('.') && start.ends_with(name)))
}

/// Whether it looks like a setting of some other program's.
pub(super) fn is_unrelated(name: &str) -> bool {
    let lowered = name.to_ascii_lowercase();
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        && !GUARDED_PREFIXES.iter().any(|prefix| lowered.starts_with(prefix))
        && nearest(name).is_none()
}

/// Whether it has the shape of a property's name, and so is no piece of a password or a token.
pub(super) fn is_safe_to_show(name: &str) -> bool {
    name.contains('.')
        && name.len() < 80
        && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'.')
}

fn edit_distance(known: &str, typed: &str) -> usize {
    let mut row: Vec<usize> = (0..=known.len()).collect();
    for (line, typed) in typed.bytes().enumerate() {
        let mut diagonal = core::mem::replace(&mut row[0], line + 1);
        for (column, known) in known.bytes().enumerate() {
            let replace = diagonal + usize::from(known != typed.to_ascii_lowercase());
            diagonal = row[column + 1];
            row[column + 1] = replace.min(diagonal + 1).min(row[column] + 1);
        }
    }
    row[known.len()]
}
