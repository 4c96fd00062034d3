//! The memory plan: how one budget is divided, once, at construction.

use alloc::vec::Vec;
use core::fmt;
use core::mem::MaybeUninit;

use crate::address::Address;
use crate::config::{Config, Settings, invalid};
use crate::error::{Error, ErrorKind};

/// What the client's own structure, its settings and any driver take, whatever the tables hold.
const FIXED_BYTES: usize = if cfg!(feature = "std") { 6 * 1024 } else { 384 * size_of::<usize>() + 1536 };
/// What a bootstrap address takes beside its text, while the list is being built.
const SEED_BYTES: usize = 4 * size_of::<Address>() + 3 * size_of::<usize>();
/// The fixed share has room for ids of this length.
pub(crate) const USUAL_ID_BYTES: usize = 255;
const PAGE_BYTES: usize = 4096;
const MIN_PARTITIONS: usize = 16;
/// The partitions that a budget of a few MiB holds. A larger one has a partition for each 4 KiB.
const USUAL_PARTITIONS: usize = 2_560;
const BUDGET_BYTES_PER_PARTITION: usize = 4096;
const MAX_PARTITIONS: usize = 65_536;
/// The partitions that a client has room for when the application names no budget.
const DEFAULT_PARTITIONS: usize = 10_240;

/// How a client's memory budget is divided. Print it to see each share.
#[derive(Debug, Clone)]
pub struct Plan {
    budget_bytes: usize,
    #[cfg(any(feature = "spool", feature = "transactions"))]
    base_bytes: usize,
    shares: Vec<Share>,
    /// The budget holds only the buffers, and the other shares are on the heap beside it.
    is_lent: bool,
    pub(crate) brokers: usize,
    pub(crate) topics: usize,
    pub(crate) partitions: usize,
    /// Routes beyond `partitions`, for the partitions that a group's other members read.
    pub(crate) spare_routes: usize,
    pub(crate) sockets: usize,
    pub(crate) login_bytes: usize,
    pub(crate) client_id_bytes: usize,
    /// The longest member id, group id or commit metadata that a reply is read whole with.
    pub(crate) max_id_bytes: u16,
    pub(crate) max_batch_bytes: usize,
    pub(crate) residency: Residency,
}

#[derive(Debug, Clone)]
struct Share {
    name: &'static str,
    /// For a table, its number of entries.
    count: Option<usize>,
    bytes: usize,
    /// It can lie in a buffer of the application's.
    is_buffer: bool,
}

impl Plan {
    /// Runs `divide` on the configured budget. If that is too small, the error names one that works.
    pub(crate) fn make<T>(
        config: &Config,
        default_bytes: usize,
        divide: impl Fn(Self) -> Result<Option<T>, Error>,
    ) -> Result<T, Error> {
        let settings = &config.settings;
        settings.check()?;
        config.check_security()?;
        let mut budget_bytes = settings.memory.unwrap_or(default_bytes);
        loop {
            let undivided = Self::new(config, budget_bytes);
            // The trial leaves out the fixed share, which the settings are already using.
            let trial_bytes = undivided.left_bytes();
            match divide(undivided)? {
                // A default budget grows to what the other settings need, and one that was named does not.
                Some(_) if settings.memory.is_some_and(|named| named < budget_bytes) => {
                    return Err(ErrorKind::BudgetTooSmall { needed_bytes: budget_bytes }.into());
                }
                Some(divided) if config.is_budget_lent || can_allocate(trial_bytes) => return Ok(divided),
                Some(_) => {
                    return Err(invalid(format_args!("the system refuses a budget of {budget_bytes} bytes")));
                }
                None if budget_bytes >= i32::MAX as usize => break,
                None => {
                    budget_bytes =
                        (budget_bytes + budget_bytes / 32 + 1).next_multiple_of(1024).min(i32::MAX as usize);
                }
            }
        }
        Err(invalid("no budget can hold these limits: lower message.max.bytes or the memory.max settings"))
    }

    fn new(config: &Config, budget_bytes: usize) -> Self {
        let settings = &config.settings;
        let limit = |set: Option<u32>, default: usize| set.map_or(default, |set| set as usize);
        // Brokers that have no place take turns, so the smallest budgets keep their room for records.
        let brokers = (budget_bytes / 40_000).clamp(if budget_bytes > 64 << 10 { 6 } else { 5 }, 100);
        let is_lazy = settings.lazy_memory.unwrap_or(settings.memory.is_none());
        let mut plan = Self {
            budget_bytes,
            #[cfg(any(feature = "spool", feature = "transactions"))]
            base_bytes: budget_bytes,
            shares: Vec::new(),
            is_lent: config.is_budget_lent,
            brokers: limit(settings.max_brokers, brokers),
            topics: limit(settings.max_topics, (budget_bytes / 16_384).clamp(4, 256).max(budget_bytes >> 16)),
            partitions: 0,
            spare_routes: 0,
            sockets: 0,
            login_bytes: config.login_bytes(),
            client_id_bytes: settings.client_id().len(),
            max_id_bytes: 0,
            max_batch_bytes: 0,
            residency: if is_lazy { Residency::Lazy } else { Residency::Touched },
        };
        let seeds = settings.brokers();
        plan.add(
            "fixed",
            FIXED_BYTES
                + (seeds.len() + plan.client_id_bytes.saturating_sub(USUAL_ID_BYTES)) * 3
                + Address::parse_list(&seeds, settings.security_protocol()).count() * SEED_BYTES,
        );
        // The credentials, beside their copy in a request.
        plan.add("login", 2 * plan.login_bytes);
        plan
    }

    /// Sizes the table of partitions, which take `bytes_each`, if the settings do not. It may have `room_bytes`.
    pub(crate) fn size_partitions(&mut self, settings: &Settings, bytes_each: usize, room_bytes: usize) {
        let affordable = (room_bytes / bytes_each).clamp(MIN_PARTITIONS, USUAL_PARTITIONS);
        let included = affordable.max(self.budget_bytes / BUDGET_BYTES_PER_PARTITION).min(MAX_PARTITIONS);
        let default = if settings.memory.is_some() { included } else { DEFAULT_PARTITIONS };
        self.partitions = settings.max_partitions.map_or(default, |set| set as usize);
        // A default budget grows by what more partitions take, so that they cost the records no room.
        // It is lazy, so only the partitions in use become resident.
        if settings.memory.is_none() {
            self.grow(self.partitions.saturating_sub(included).saturating_mul(bytes_each));
        }
    }

    /// Enlarges a default budget, so that a share of this size costs the others nothing.
    pub(crate) fn grow(&mut self, bytes: usize) {
        self.budget_bytes = self.budget_bytes.saturating_add(bytes);
    }

    /// The budget before it [grew](Self::grow). What is sized from this is as large when made as when planned.
    #[cfg(any(feature = "spool", feature = "transactions"))]
    pub(crate) fn base_bytes(&self) -> usize {
        self.base_bytes
    }

    /// The whole budget.
    pub fn budget_bytes(&self) -> usize {
        self.budget_bytes
    }

    /// The most that the client takes from the heap: the budget, or its tables if the budget is a buffer of yours.
    pub fn heap_bytes(&self) -> usize {
        let tables = self.shares.iter().filter(|share| !share.is_buffer);
        // A pool's links are on the heap too, and take less than a fiftieth of it.
        let table_bytes = tables.map(|share| share.bytes).sum::<usize>() + self.budget_bytes / 50;
        if self.is_lent { table_bytes } else { self.budget_bytes }
    }

    /// The largest batch that the client can send or receive.
    pub fn max_batch_bytes(&self) -> usize {
        self.max_batch_bytes
    }

    /// How many sockets the client may have. The core numbers them from 0.
    pub fn sockets(&self) -> usize {
        self.sockets
    }

    /// What has not been given out yet.
    pub(crate) fn left_bytes(&self) -> usize {
        let inside = self.shares.iter().filter(|share| share.is_buffer || !self.is_lent);
        inside.fold(self.budget_bytes, |left, share| left.saturating_sub(share.bytes))
    }

    pub(crate) fn add(&mut self, name: &'static str, bytes: usize) {
        self.shares.push(Share { name, count: None, bytes, is_buffer: false });
    }

    pub(crate) fn add_table(&mut self, name: &'static str, count: usize, bytes_each: usize) {
        let bytes = count.saturating_mul(bytes_each);
        self.shares.push(Share { name, count: Some(count), bytes, is_buffer: false });
    }

    /// Adds a share that is taken from a `Lender`.
    pub(crate) fn add_buffer(&mut self, name: &'static str, count: Option<usize>, bytes: usize) {
        self.shares.push(Share { name, count, bytes, is_buffer: true });
    }
}

/// Allocating more than the system has would abort the process.
pub(crate) fn can_allocate(bytes: usize) -> bool {
    let mut trial = Vec::<u8>::new();
    let is_granted = trial.try_reserve_exact(bytes).is_ok();
    // Once glibc has freed a large block, it takes the next ones from a heap that it must clear and
    // so touch. A block that has been shrunk does not count as large.
    core::hint::black_box(&mut trial).shrink_to(1);
    is_granted
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for share in self.shares.iter().filter(|share| share.bytes > 0) {
            write!(f, "{:>10}  {}", share.bytes, share.name)?;
            share.count.iter().try_for_each(|count| write!(f, " ({count})"))?;
            writeln!(f, "{}", if self.is_lent && !share.is_buffer { ", on the heap" } else { "" })?;
        }
        write!(f, "{:>10}  bytes in all, for batches of up to {}", self.budget_bytes, self.max_batch_bytes)
    }
}

/// When the budget's pages become resident.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Residency {
    Touched,
    Lazy,
}

impl Residency {
    /// A buffer of zeros.
    pub fn zeroed<T: Copy + Default>(self, len: usize) -> Vec<T> {
        let mut buffer = alloc::vec![T::default(); len];
        if self == Self::Touched {
            for item in buffer.iter_mut().step_by(PAGE_BYTES / size_of::<T>()) {
                *item = core::hint::black_box(T::default());
            }
        }
        buffer
    }

    /// An empty table with room for `capacity` entries.
    pub fn table<T>(self, capacity: usize) -> Vec<T> {
        let mut table = Vec::with_capacity(capacity);
        if self == Self::Touched {
            table.spare_capacity_mut().fill_with(MaybeUninit::zeroed);
            core::hint::black_box(&mut table);
        }
        table
    }
}
