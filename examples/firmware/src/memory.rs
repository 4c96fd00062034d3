//! The heap, and how much of it and of the stack has ever been used.

use core::alloc::{GlobalAlloc, Layout};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use embedded_alloc::LlffHeap;

struct Heap {
    heap: LlffHeap,
    start: AtomicUsize,
    /// The end of the highest block so far, which counts the gaps below it too.
    highest: AtomicUsize,
}

#[global_allocator]
static HEAP: Heap =
    Heap { heap: LlffHeap::empty(), start: AtomicUsize::new(0), highest: AtomicUsize::new(0) };

// SAFETY: every call is passed on as it is.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        let block = unsafe { self.heap.alloc(layout) };
        self.highest.fetch_max(block.addr() + layout.size(), Relaxed);
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.heap.dealloc(block, layout) }
    }
}

pub fn give_heap(bytes: &'static mut [u8]) {
    HEAP.start.store(bytes.as_ptr().addr(), Relaxed);
    // SAFETY: nothing else can reach these bytes, and a second call panics.
    unsafe { HEAP.heap.init(bytes.as_mut_ptr().expose_provenance(), bytes.len()) }
}

pub fn print_peaks() {
    unsafe extern "C" {
        static _stack_end: u32;
        static _stack_start: u32;
    }
    let (bottom, top) = ((&raw const _stack_end).addr(), (&raw const _stack_start).addr());
    // SAFETY: the address is in the stack, and the search ends before any frame that is in use.
    let is_used =
        |&at: &usize| unsafe { (at as *const u32).read_volatile() } != cortex_m_rt::STACK_PAINT_VALUE;
    let deepest = (bottom..top).step_by(4).find(is_used).unwrap_or(top);
    let heap = HEAP.highest.load(Relaxed) - HEAP.start.load(Relaxed);
    semihosting::println!("peaks: heap {heap} stack {} of {}", top - deepest, top - bottom);
}
