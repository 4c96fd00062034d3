//! How a call is put together, and how its result keeps its type.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::Any;
use core::fmt;
use core::marker::PhantomData;

use super::batch::{Batch, Job};
use super::question::{Question, invalid};
use crate::error::Error;

/// A result for each item of a call, in the order of the items.
pub type Results<T> = Vec<Result<T, Error>>;

/// Names a call that was submitted to an [`Admin`](crate::Admin), and whose result is a `T`.
#[must_use = "a call's result is kept until it is taken or cancelled"]
pub struct CallId<T> {
    number: usize,
    result: PhantomData<fn() -> T>,
}

impl<T> CallId<T> {
    pub(super) fn new(number: usize) -> Self {
        Self { number, result: PhantomData }
    }

    pub(super) fn number(self) -> usize {
        self.number
    }

    pub(super) fn open(self, output: Option<Output>) -> Result<T, Error>
    where
        T: 'static,
    {
        let unknown = || invalid("the call was already taken or cancelled, or is another client's");
        let value = output.ok_or_else(unknown)??;
        value.downcast().map(|value| *value).map_err(|_| unknown())
    }
}

impl<T> Clone for CallId<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for CallId<T> {}

impl<T> PartialEq for CallId<T> {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl<T> Eq for CallId<T> {}

impl<T> fmt::Debug for CallId<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CallId").field(&self.number).finish()
    }
}

pub(super) type Output = Result<Box<dyn Any + Send + Sync>, Error>;

pub(super) enum State {
    Asking(Box<dyn Job>),
    Ended(Output),
}

/// What is left to do of a call whose result is a `T`.
pub(crate) struct Step<T> {
    state: State,
    result: PhantomData<fn() -> T>,
}

impl<T> Step<T> {
    pub(super) fn into_state(self) -> State {
        self.state
    }
}

impl<T: Send + Sync + 'static> Step<T> {
    pub(super) fn end(result: Result<T, Error>) -> Self {
        Self { state: State::Ended(result.map(|value| Box::new(value) as _)), result: PhantomData }
    }

    /// Asks all the questions, and goes on with `next`. If one is invalid, none is asked.
    pub(super) fn ask<Q: Question>(
        questions: impl IntoIterator<Item = Q>,
        next: impl FnOnce(Results<Q::Answer>) -> Self + Send + Sync + 'static,
    ) -> Self {
        let questions: Vec<Q> = questions.into_iter().collect();
        if let Err(error) = questions.iter().try_for_each(Q::check) {
            return Self::end(Err(error));
        }
        let batch = Batch::new(questions, Box::new(|results| next(results).state));
        Self { state: State::Asking(Box::new(batch)), result: PhantomData }
    }

    /// Asks one question, and goes on with `next` unless it fails.
    pub(super) fn after<Q: Question>(
        question: Q,
        next: impl FnOnce(Q::Answer) -> Self + Send + Sync + 'static,
    ) -> Self {
        Self::ask([question], |mut results| {
            results.remove(0).map_or_else(|error| Self::end(Err(error)), next)
        })
    }

    pub(super) fn one(question: impl Question<Answer = T>) -> Self {
        Self::after(question, |answer| Self::end(Ok(answer)))
    }
}

impl<T: Send + Sync + 'static> Step<Results<T>> {
    pub(super) fn each(questions: impl IntoIterator<Item = impl Question<Answer = T>>) -> Self {
        Self::ask(questions, |results| Self::end(Ok(results)))
    }
}
