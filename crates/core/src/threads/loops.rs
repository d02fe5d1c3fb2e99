//! Parallel loops, whose threads stay awake between one short loop and the next.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rayon_core::Yield;

use super::count;

/// How long a thread looks for work before it may sleep. rayon's own wait is shorter than the
/// serial parts of a small tree, and waking after each made small fits a quarter slower.
const PATIENCE: Duration = Duration::from_micros(100);

thread_local! {
    /// Whether something further down this thread's stack waits for it to return.
    static IS_ENGAGED: Cell<bool> = const { Cell::new(false) };
}

/// Applies `function` to each item, keeping their order.
pub fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    function: impl Fn(T) -> R + Sync + Send,
) -> Vec<R> {
    map_if(true, items, function)
}

/// [`map`], on the calling thread alone unless the work is `worthwhile` to share.
pub fn map_if<T: Send, R: Send>(
    worthwhile: bool,
    items: impl IntoIterator<Item = T>,
    function: impl Fn(T) -> R + Sync + Send,
) -> Vec<R> {
    if !worthwhile || count() == 1 {
        return items.into_iter().map(function).collect();
    }
    let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    for_each(0..slots.len(), &|at| {
        let mut slot = slots[at].lock().unwrap_or_else(PoisonError::into_inner);
        slot.1 = slot.0.take().map(&function);
    });
    let result = |slot: Mutex<(_, Option<R>)>| slot.into_inner().ok().and_then(|slot| slot.1);
    slots.into_iter().map(|slot| result(slot).expect("every item was visited")).collect()
}

/// Runs both closures, side by side if the work is `worthwhile` to share.
pub fn join_if<A: Send, B: Send>(
    worthwhile: bool,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    if !worthwhile || count() == 1 {
        return (first(), second());
    }
    let is_done = AtomicBool::new(false);
    rayon_core::join(
        || {
            let result = first();
            work_until(&is_done);
            result
        },
        || {
            let result = engaged(second);
            is_done.store(true, Ordering::Relaxed);
            if !IS_ENGAGED.get() {
                rayon_core::spawn(linger);
            }
            result
        },
    )
}

fn for_each(range: Range<usize>, visit: &(dyn Fn(usize) + Sync)) {
    if range.len() < 2 {
        return range.for_each(visit);
    }
    let middle = range.start + range.len() / 2;
    join_if(true, || for_each(range.start..middle, visit), || for_each(middle..range.end, visit));
}

/// Runs work that something waits for, so that its thread never [lingers](linger) within it.
pub(super) fn engaged<R>(work: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_ENGAGED.set(self.0);
        }
    }
    let _restore = Restore(IS_ENGAGED.replace(true));
    work()
}

/// Keeps a thread that has run out of work ready for more.
fn linger() {
    if !IS_ENGAGED.get() {
        engaged(|| work_until(&AtomicBool::new(false)));
    }
}

/// Runs the pool's jobs until the flag is set, or none has come for a while.
fn work_until(is_done: &AtomicBool) {
    let mut idle_since = None;
    while !is_done.load(Ordering::Relaxed) {
        if rayon_core::yield_now() == Some(Yield::Executed) {
            idle_since = None;
        } else if idle_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
            return;
        }
        std::hint::spin_loop();
    }
}
