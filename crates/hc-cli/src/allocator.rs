//! A sync is mostly small allocations that one thread makes and another frees, which is what mimalloc does far
//! faster than the system's allocator. But setting up its heap is a third of the time that an agent waits for a
//! hook. So a process begins with the system's allocator, and only the commands that open a store switch.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libmimalloc_sys::{mi_is_in_heap_region, mi_option_set, mi_option_t};
use mimalloc::MiMalloc;

/// `mi_option_purge_delay`, which the bindings leave unnamed.
const PURGE_DELAY: mi_option_t = 15;

static USES_MIMALLOC: AtomicBool = AtomicBool::new(false);

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

struct Allocator;

/// Call this before any other thread has started.
pub(crate) fn switch_to_mimalloc() {
    // With the default of a second, a long sync keeps half as much memory again as it uses.
    // SAFETY: options are not thread-safe, and there is only one thread.
    unsafe { mi_option_set(PURGE_DELAY, 20) };
    USES_MIMALLOC.store(true, Relaxed);
}

fn is_from_mimalloc(block: *mut u8) -> bool {
    // SAFETY: it takes any address, and does not read from it.
    USES_MIMALLOC.load(Relaxed) && unsafe { mi_is_in_heap_region(block.cast()) }
}

// SAFETY: each call is passed on as it is, and a block goes back to the allocator that it came from.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see the impl.
        unsafe { if USES_MIMALLOC.load(Relaxed) { MiMalloc.alloc(layout) } else { System.alloc(layout) } }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: see the impl.
        unsafe { if is_from_mimalloc(block) { MiMalloc.dealloc(block, layout) } else { System.dealloc(block, layout) } }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if is_from_mimalloc(block) {
            // SAFETY: see the impl.
            return unsafe { MiMalloc.realloc(block, layout, size) };
        }
        if !USES_MIMALLOC.load(Relaxed) {
            // SAFETY: see the impl.
            return unsafe { System.realloc(block, layout, size) };
        }
        // An early block moves over. Grown by the system, it could be mapped right beside mimalloc's own.
        // SAFETY: the caller vouches for `block`, `layout` and `size`, and the new block is another.
        unsafe {
            let moved = MiMalloc.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                System.dealloc(block, layout);
            }
            moved
        }
    }
}
