//! The board's LAN9118, by polling. The names are those of its data sheet.

use smoltcp::phy::{self, DeviceCapabilities, Medium};
use smoltcp::time::Instant;

const BASE: usize = 0x4020_0000;
const RX_DATA: usize = 0x00;
const TX_DATA: usize = 0x20;
const RX_STATUS: usize = 0x40;
const TX_CFG: usize = 0x70;
const RX_FIFO_INF: usize = 0x7c;
const TX_FIFO_INF: usize = 0x80;
const MAC_CSR_CMD: usize = 0xa4;
const MAC_CSR_DATA: usize = 0xa8;
const MAC_CR: u32 = 1;
const ADDRH: u32 = 2;
const ADDRL: u32 = 3;
const BUSY: u32 = 1 << 31;
const TXEN_RXEN: u32 = 0b1100;
const TX_ON_TXSAO: u32 = 0b110;
const FIRST_AND_LAST_SEGMENT: u32 = 0b11 << 12;
const FRAME_BYTES: usize = 1514;
const CRC_BYTES: usize = 4;

fn read(register: usize) -> u32 {
    // SAFETY: it is one of the controller's registers, which only this file uses.
    unsafe { ((BASE + register) as *const u32).read_volatile() }
}

fn write(register: usize, value: u32) {
    // SAFETY: as for `read`.
    unsafe { ((BASE + register) as *mut u32).write_volatile(value) }
}

fn write_mac(register: u32, value: u32) {
    write(MAC_CSR_DATA, value);
    write(MAC_CSR_CMD, BUSY | register);
    while read(MAC_CSR_CMD) & BUSY != 0 {}
}

/// It is its own token, since a frame stays in the controller until it is consumed.
#[derive(Clone, Copy)]
pub struct Ethernet;

impl Ethernet {
    pub fn new([a, b, c, d, e, f]: [u8; 6]) -> Self {
        write_mac(ADDRL, u32::from_le_bytes([a, b, c, d]));
        write_mac(ADDRH, u32::from_le_bytes([e, f, 0, 0]));
        write_mac(MAC_CR, TXEN_RXEN);
        write(TX_CFG, TX_ON_TXSAO);
        Self
    }
}

impl phy::Device for Ethernet {
    type RxToken<'a> = Self;
    type TxToken<'a> = Self;

    fn receive(&mut self, now: Instant) -> Option<(Self, Self)> {
        let frames = read(RX_FIFO_INF) >> 16 & 0xff;
        (frames > 0).then_some(Self).zip(self.transmit(now))
    }

    fn transmit(&mut self, _: Instant) -> Option<Self> {
        let free_bytes = read(TX_FIFO_INF) & 0xffff;
        (free_bytes as usize > FRAME_BYTES + 16).then_some(Self)
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        (capabilities.medium, capabilities.max_transmission_unit) = (Medium::Ethernet, FRAME_BYTES);
        capabilities
    }
}

impl phy::RxToken for Ethernet {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, take: F) -> R {
        let (len, mut words) = ((read(RX_STATUS) >> 16 & 0x3fff) as usize, [[0; 4]; FRAME_BYTES.div_ceil(4)]);
        for index in 0..len.div_ceil(4) {
            let bytes = read(RX_DATA).to_le_bytes();
            words.get_mut(index).into_iter().for_each(|word| *word = bytes);
        }
        take(&words.as_flattened()[..len.saturating_sub(CRC_BYTES).min(FRAME_BYTES)])
    }
}

impl phy::TxToken for Ethernet {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, len: usize, fill: F) -> R {
        let mut words = [[0; 4]; FRAME_BYTES.div_ceil(4)];
        let result = fill(&mut words.as_flattened_mut()[..len]);
        write(TX_DATA, FIRST_AND_LAST_SEGMENT | len as u32);
        write(TX_DATA, len as u32);
        words[..len.div_ceil(4)].iter().for_each(|&word| write(TX_DATA, u32::from_le_bytes(word)));
        result
    }
}
