//! Runs one client under virtual time, and fails if it spins or passes its budget.

use pollka::Plan;
use pollka::core::Instant;

use super::broker::Broker;
use super::heap;
use super::input::Input;
use super::network::Sockets;

/// More than any input's bytes need, even one at a time.
const MAX_TURNS_AT_ONE_INSTANT: u32 = 500_000;

/// An application around a client, which checks what the client gives it.
pub trait App {
    fn plan(&self) -> &Plan;

    /// Drives the client, and takes whatever it has.
    fn turn(&mut self, sockets: &mut Sockets, now: Instant);

    fn deadline(&self) -> Option<Instant>;

    /// Makes one call of the input's choosing.
    fn act(&mut self, input: &mut Input<'_>, sockets: &mut Sockets, now: Instant);

    /// Makes the last checks, and returns how many records got through.
    fn finish(&mut self, sockets: &mut Sockets, now: Instant) -> usize;
}

pub struct Host<'a, A: ?Sized = dyn App> {
    pub app: &'a mut A,
    pub sockets: Sockets,
    now: Instant,
}

impl<'a, A: App + ?Sized> Host<'a, A> {
    pub fn new(app: &'a mut A) -> Self {
        let sockets = Sockets::new(app.plan().sockets());
        let mut host = Self { app, sockets, now: Instant::from_millis(1_000) };
        host.settle();
        host
    }

    /// Takes turns until the client would sleep. No new input comes meanwhile, so that must happen.
    pub fn settle(&mut self) {
        for _ in 0..MAX_TURNS_AT_ONE_INSTANT {
            self.sockets.begin_turn();
            self.app.turn(&mut self.sockets, self.now);
            heap::assert_within(self.app.plan().budget_bytes());
            if !self.sockets.is_active && self.app.deadline().is_none_or(|deadline| deadline > self.now) {
                return;
            }
        }
        panic!("the client never sleeps: its deadline is {:?} at {:?}", self.app.deadline(), self.now);
    }

    pub fn act(&mut self, input: &mut Input<'_>) {
        self.app.act(input, &mut self.sockets, self.now);
        self.settle();
    }

    pub fn sleep(&mut self, millis: u32) {
        self.now = self.now + millis;
        self.settle();
    }

    pub fn sleep_until_deadline(&mut self) {
        self.now = self.app.deadline().unwrap_or(self.now).max(self.now);
        self.settle();
    }

    /// Has `broker` answer one request on each socket. If there is none, time passes instead.
    pub fn serve(&mut self, broker: &mut Broker) {
        let mut is_idle = true;
        for socket in self.sockets.open() {
            let Some(request) = socket.take_request() else { continue };
            socket.to_client.extend(broker.answer(&request, &mut socket.session, &[]));
            is_idle = false;
        }
        if is_idle { self.sleep_until_deadline() } else { self.settle() }
    }

    /// Lets timers fire with nothing more to read, and returns how many records got through.
    pub fn finish(mut self) -> usize {
        for _ in 0..3 {
            self.sleep_until_deadline();
        }
        self.sleep(600_000);
        let records = self.app.finish(&mut self.sockets, self.now);
        self.settle();
        records
    }
}
