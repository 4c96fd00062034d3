//! What is particular to the board, Arm's MPS2 with a Cortex-M4F as qemu has it. A real one's HAL replaces this.

#![no_std]

mod ethernet;
mod flash;
mod memory;

use core::cell::Cell;

use cortex_m::interrupt::{self, Mutex};
use cortex_m::peripheral::syst::SystClkSource;
use pollka::core::{Instant, Now};
use smoltcp::iface::{self, Interface, SocketHandle, SocketSet, SocketStorage};
use smoltcp::socket::tcp;
use smoltcp::wire::{EthernetAddress, IpAddress, IpCidr};

use self::ethernet::Ethernet;
pub use self::flash::Flash;
pub use self::memory::{give_heap, print_peaks};

/// Where `scripts/firmware` has qemu pass connections on to Kafka.
pub const BROKER: IpAddress = IpAddress::v4(10, 0, 2, 100);
const OWN: IpAddress = IpAddress::v4(10, 0, 2, 15);
const MAC: [u8; 6] = [2, 0, 0, 0, 0, 1];
const CLOCK_HZ: u32 = 25_000_000;
/// For each direction of a TCP socket.
pub const WINDOW_BYTES: usize = 1024;

static MILLIS: Mutex<Cell<u64>> = Mutex::new(Cell::new(0));

#[cortex_m_rt::exception]
fn SysTick() {
    interrupt::free(|section| MILLIS.borrow(section).update(|millis| millis + 1));
}

/// It leaves out the message and its place in the source, which take much flash.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    semihosting::println!("panicked");
    semihosting::process::exit(1)
}

/// The board has no clock that knows the date.
pub fn now() -> Now {
    let millis = interrupt::free(|section| MILLIS.borrow(section).get());
    Now { instant: Instant::from_millis(millis), unix_ms: millis as i64 }
}

/// The board has no random number generator, so the host's stands in for it.
pub fn random(bytes: &mut [u8]) {
    semihosting::experimental::random::fill_bytes(bytes).expect("the host has random numbers");
}

pub fn seed() -> u64 {
    let mut bytes = [0; 8];
    random(&mut bytes);
    u64::from_le_bytes(bytes)
}

/// A zeroed `&'static mut [u8]` of this size. Each use must run only once.
#[macro_export]
macro_rules! static_bytes {
    ($len:expr) => {{
        static mut BYTES: [u8; $len] = [0; _];
        static IS_TAKEN: core::sync::atomic::AtomicBool = core::sync::atomic::AtomicBool::new(false);
        assert!(!IS_TAKEN.swap(true, core::sync::atomic::Ordering::Relaxed));
        // SAFETY: the flag lets only one reference be made.
        unsafe { core::slice::from_raw_parts_mut((&raw mut BYTES).cast::<u8>(), $len) }
    }};
}

pub struct Board<'a> {
    ethernet: Ethernet,
    pub interface: Interface,
    pub sockets: SocketSet<'a>,
}

impl<'a> Board<'a> {
    pub fn start(places: &'a mut [SocketStorage<'a>]) -> Self {
        let mut timer = cortex_m::Peripherals::take().expect("the board starts once").SYST;
        timer.set_clock_source(SystClkSource::Core);
        timer.set_reload(CLOCK_HZ / 1000 - 1);
        timer.enable_interrupt();
        timer.enable_counter();
        let (mut ethernet, mut config) =
            (Ethernet::new(MAC), iface::Config::new(EthernetAddress(MAC).into()));
        config.random_seed = seed();
        let mut interface = Interface::new(config, &mut ethernet, smoltcp::time::Instant::ZERO);
        interface.update_ip_addrs(|addresses| addresses.extend([IpCidr::new(OWN, 24)]));
        Self { ethernet, interface, sockets: SocketSet::new(places) }
    }

    /// Makes as many TCP sockets as `buffers` has room for.
    pub fn add_sockets(&mut self, buffers: &'a mut [u8]) -> impl Iterator<Item = SocketHandle> + use<'_, 'a> {
        buffers.chunks_exact_mut(2 * WINDOW_BYTES).map(|both| {
            let (received, unsent) = both.split_at_mut(WINDOW_BYTES);
            self.sockets
                .add(tcp::Socket::new(tcp::SocketBuffer::new(received), tcp::SocketBuffer::new(unsent)))
        })
    }

    /// Sends what the last turn wrote, sleeps until the next tick, and takes what has arrived.
    pub fn wait(&mut self) {
        self.poll();
        cortex_m::asm::wfi();
        self.poll();
    }

    fn poll(&mut self) {
        let now = smoltcp::time::Instant::from_millis(now().unix_ms);
        self.interface.poll(now, &mut self.ethernet, &mut self.sockets);
    }
}
