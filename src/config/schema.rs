//! What the table of settings expands to.

use alloc::string::String;

use super::values::{Limits, Value};
use crate::error::Error;

macro_rules! first {
    ($first:expr $(, $rest:expr)*) => {
        $first
    };
}

/// A setting with a fixed default gets a method that applies it.
macro_rules! getter {
    ($field:ident, $type:ty) => {};
    ($field:ident, $type:ty, $default:expr) => {
        #[allow(dead_code, reason = "some are read only by a feature")]
        pub fn $field(&self) -> $type {
            self.$field.clone().unwrap_or_else(|| $default)
        }
    };
}

macro_rules! properties {
    ($($scope:ident {$(
        $(#[doc = $doc:literal])+
        [$name:literal $(, $alias:literal)*]
        $field:ident($argument:ty): $type:ty $(= $default:expr)? $(, in $limits:expr)?;
    )*})*) => {
        /// What was set. `None` stands for the default.
        #[derive(Clone, Default)]
        pub(crate) struct Settings {
            $($(pub $field: Option<$type>,)*)*
        }

        impl Settings {
            $($(getter!($field, $type $(, $default)?);)*)*

            /// Applies each property's limits to values that came through the typed methods.
            pub fn check(&self) -> Result<(), Error> {
                let mut result = Ok(());
                $($(
                    let (min, max) = first!($($limits,)? 0..=MAX).into_inner();
                    if const { Scope::$scope.is_built() } {
                        check(&mut result, $name, &self.$field, min, max);
                    }
                )*)*
                result
            }

            /// The name of the first property of `scope` that is set. It does not search `ALL`, so
            /// that a program which sets nothing by name need not link that.
            #[inline(always)]
            pub fn first_set(&self, scope: Scope) -> Option<&'static str> {
                $($(if matches!(scope, Scope::$scope) && self.$field.is_some() {
                    return Some($name);
                })*)*
                None
            }
        }

        impl Config {$($(
            $(#[doc = $doc])+
            #[doc = concat!("\nThe property `", $name, "`.")]
            #[must_use]
            pub fn $field(mut self, value: $argument) -> Self {
                self.settings.$field = Some(value.into());
                self
            }
        )*)*}

        pub(super) static ALL: &[Property] = &[$($(Property {
            names: &[$name $(, $alias)*],
            scope: Scope::$scope,
            method: stringify!($field),
            description: concat!($($doc),+),
            is_secret: <$type>::IS_SECRET,
            is_text: <$type>::IS_TEXT,
            expected: || <$type>::expected(first!($($limits,)? 0..=MAX)),
            default: || first!($(Some(<$type>::show(&$default)),)? None),
            get: |settings| settings.$field.as_ref().map(Value::show),
            clear: |settings| settings.$field = None,
            set: |settings, text| parse(&mut settings.$field, text, first!($($limits,)? 0..=MAX)),
        },)*)*];
    };
}

pub(super) use {first, getter, properties};

pub(super) fn parse<T: Value>(field: &mut Option<T>, text: &str, limits: Limits) -> Result<(), String> {
    let value = T::parse(text).filter(|value| value.is_within(limits.clone()));
    *field = Some(value.ok_or_else(|| T::expected(limits))?);
    Ok(())
}

/// Keeps the first error. It is called for every property, and these arguments make each call small.
pub(super) fn check<T: Value>(
    result: &mut Result<(), Error>,
    name: &str,
    value: &Option<T>,
    min: i64,
    max: i64,
) {
    if value.as_ref().is_some_and(|value| !value.is_within(min..=max)) && result.is_ok() {
        *result = Err(super::invalid(format_args!("{name} must be {}", T::expected(min..=max))));
    }
}
