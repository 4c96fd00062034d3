//! What the query's text says about the rows that it takes from a table.
//!
//! A `LIMIT` drops rows after they have left the pipe, where no program can see it. Only the text shows it,
//! and a segment gets just the first 1,023 bytes of that.

use std::collections::BTreeSet;

use anyhow::Result;
use regex_lite::Regex;

use super::Segment;

/// Comments, the three kinds of string, a quoted name, a word, and the marks that give a statement its shape.
const TOKEN: &str = concat!(
    r"(?s)--[^\n]*|/\*.*?\*/|[eE]'(?:\\.|''|[^'])*'|'[^']*'|\$\w*\$.*?\$\w*\$",
    r#"|"(?:""|[^"])*"|[\w$\x{80}-\x{10FFFF}]+|[();]"#,
);
const VIEWS: &str =
    "select relname::text, pg_get_viewdef(oid) from pg_class where relkind = 'v' and relname::text = any($1)";
const WRITING_WORDS: [&str; 5] = ["insert", "update", "delete", "create", "into"];

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Statement {
    /// Whether a `LIMIT` or `FETCH FIRST` applies to rows of the table.
    pub is_limited: bool,
    pub is_writing: bool,
}

/// A statement, or a pair of parentheses inside one.
#[derive(Default)]
struct Scope {
    /// Its name, if it is a query of a `WITH` clause.
    name: Option<String>,
    has_table: bool,
    has_limit: bool,
    is_limited: bool,
    is_writing: bool,
}

/// A query's tokens, each view among them followed by its definition in parentheses.
pub struct Query(Vec<String>);

impl Segment<'_> {
    pub fn query(&mut self) -> Result<Query> {
        let (mut query, mut seen) = (Query::new(&self.process.query)?, BTreeSet::new());
        loop {
            let names: Vec<String> = query.names().difference(&seen).cloned().collect();
            // A view's definition cannot be read while this very transaction has one of its tables locked.
            let views = self.rows(VIEWS, &[&names]).unwrap_or_default();
            if views.is_empty() {
                return Ok(query);
            }
            seen.extend(names);
            for view in views {
                query.expand(view.try_get(0)?, &Query::new(view.try_get(1)?)?);
            }
        }
    }
}

impl Query {
    fn new(text: &str) -> Result<Self> {
        Ok(Self(Regex::new(TOKEN)?.find_iter(text).map(|token| fold_case(token.as_str())).collect()))
    }

    /// Every word that could be a table's name, as the catalog would have it.
    pub(super) fn names(&self) -> BTreeSet<String> {
        self.0.iter().map(|token| unquote(token)).collect()
    }

    fn expand(&mut self, view: &str, definition: &Self) {
        let mut is_first = true;
        for token in std::mem::take(&mut self.0) {
            // Once in a statement is enough, and keeps views of views from multiplying.
            let is_expanded = is_first && unquote(&token) == view;
            is_first = token == ";" || (is_first && !is_expanded);
            self.0.push(token);
            if is_expanded {
                self.0.push("(".into());
                self.0.extend(definition.0.iter().filter(|token| *token != ";").cloned());
                self.0.push(")".into());
            }
        }
    }

    /// It may hold several statements. Those that name one of `tables` count, or all if none does.
    pub fn statement(&self, tables: &[String]) -> Statement {
        let statements: Vec<Scope> =
            self.0.split(|token| token == ";").map(|tokens| read(tokens, tables)).collect();
        let is_named = statements.iter().any(|statement| statement.has_table);
        let mut result = Statement::default();
        for statement in statements.iter().filter(|statement| statement.has_table || !is_named) {
            result.is_limited |= statement.is_limited;
            result.is_writing |= statement.is_writing;
        }
        result
    }
}

fn unquote(token: &str) -> String {
    token.strip_prefix('"').and_then(|name| name.strip_suffix('"')).unwrap_or(token).replace("\"\"", "\"")
}

fn read(tokens: &[String], tables: &[String]) -> Scope {
    let (mut scope, mut outer, mut tables) = (Scope::default(), Vec::new(), tables.to_vec());
    for (index, token) in tokens.iter().enumerate() {
        let before = index.checked_sub(1).map_or("", |index| &tokens[index]);
        let after = tokens.get(index + 1).map_or("", String::as_str);
        match token.as_str() {
            "(" => {
                let inner = Scope { name: name_before_as(&tokens[..index]), ..Scope::default() };
                outer.push(std::mem::replace(&mut scope, inner));
            }
            ")" => {
                let inner = std::mem::replace(&mut scope, outer.pop().unwrap_or_default());
                tables.extend(inner.name.filter(|_| inner.has_table));
                scope.has_table |= inner.has_table;
                scope.is_limited |= inner.is_limited;
                scope.is_writing |= inner.is_writing;
            }
            "limit" if !matches!(before, "reject" | "as") && after != "all" => scope.has_limit = true,
            "fetch" if matches!(after, "first" | "next") => scope.has_limit = true,
            word if WRITING_WORDS.contains(&word) => scope.is_writing = true,
            // The statements that make or drop the table do not read it.
            name if before != "table" || index < 2 || !is_definition(&tokens[0]) => {
                scope.has_table |= tables.contains(&unquote(name));
            }
            _ => {}
        }
        scope.is_limited |= scope.has_table && scope.has_limit;
    }
    scope
}

/// The name in tokens that end with `NAME AS` or `NAME (COLUMNS) AS`.
fn name_before_as(tokens: &[String]) -> Option<String> {
    match tokens {
        [rest @ .., close, word] if word == "as" && close == ")" => {
            let open = rest.iter().rposition(|token| token == "(")?;
            rest[..open].last().map(|name| unquote(name))
        }
        [.., name, word] if word == "as" => Some(unquote(name)),
        _ => None,
    }
}

fn is_definition(first_word: &str) -> bool {
    matches!(first_word, "create" | "drop" | "alter")
}

fn fold_case(token: &str) -> String {
    if token.starts_with('"') { token.into() } else { token.to_ascii_lowercase() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_counts_only_where_it_applies_to_the_table() {
        for (query, is_limited, is_writing) in [
            ("select * from orders", false, false),
            ("SELECT * FROM public.Orders LIMIT 10", true, false),
            ("insert into t select * from \"orders\" order by 1 fetch first 5 rows only", true, true),
            ("with o as (select * from orders) insert into t select * from o limit 5", true, true),
            ("with o as (table orders) insert into t select * from (table o limit 5) x", true, true),
            ("with o (a, b) as (table orders), p as (table o limit 5) table p", true, false),
            ("with u as (table other) insert into t select *, (table u limit 1) from orders", false, true),
            ("insert into t select * from (table orders limit 5) o", true, true),
            ("insert into t select *, (select 1 from u limit 1) from orders limit all", false, true),
            (
                "insert into t select 'limit', e'\\' limit', $x$ limit $x$, \"limit\" from orders -- limit",
                false,
                true,
            ),
            ("insert into t table orders; select * from t limit 5", false, true),
            (
                "create external web table orders () execute '' segment reject limit 5; table orders limit 1",
                true,
                false,
            ),
            ("insert into t select * from a_view limit 5", false, true),
        ] {
            let parsed = Query::new(query).unwrap().statement(&["orders".into()]);
            assert_eq!(parsed, Statement { is_limited, is_writing }, "{query}");
        }
    }
}
