//! Owned thread pools that survive `fork`, and the parallel loops that run on them.
//!
//! The loops are parallel inside [`Threads::install`] and plain outside it. So a small job wakes
//! no thread, and rayon's global pool, which hangs in a forked child, is never started.

mod loops;

use std::cell::Cell;
use std::num::NonZero;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

use loops::engaged;
pub use loops::{join_if, map, map_if};
use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// How many threads a job may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Threads {
    /// As many as the process may run at once, within its CPU quota.
    #[default]
    All,
    /// This many, at least one.
    Exactly(usize),
}

impl Threads {
    /// Runs `work` with this module's loops spread over the threads. A call from within such
    /// work keeps the threads that it has.
    pub fn install<R: Send>(self, work: impl FnOnce() -> R + Send) -> R {
        if IS_WORKER.get() { work() } else { self.lease(|pool| pool.install(|| engaged(work))) }
    }

    /// Like [`Self::install`], while the calling thread runs `watch` twenty times a second.
    /// Python delivers Ctrl-C only to its main thread, which therefore must stay free.
    pub fn install_watched<R: Send>(
        self,
        work: impl FnOnce() -> R + Send,
        mut watch: impl FnMut(),
    ) -> R {
        let (sender, receiver) = mpsc::channel();
        let result = self.lease(|pool| {
            pool.in_place_scope(|scope| {
                scope.spawn(move |_| drop(sender.send(engaged(work))));
                loop {
                    match receiver.recv_timeout(Duration::from_millis(50)) {
                        Err(mpsc::RecvTimeoutError::Timeout) => watch(),
                        finished => break finished,
                    }
                }
            })
        });
        result.expect("the scope passes on the panic of work that sent no result")
    }

    /// Each caller has a pool to itself, so that fits from several threads never queue.
    fn lease<R>(self, borrow: impl FnOnce(&ThreadPool) -> R) -> R {
        let pools = Pools::of_this_process();
        let count = match self {
            Self::All => pools.available,
            Self::Exactly(count) => count.max(1),
        };
        let idle = || pools.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let found = idle().extract_if(.., |pool| pool.current_num_threads() == count).next();
        let pool = found.unwrap_or_else(|| {
            let builder = ThreadPoolBuilder::new()
                .num_threads(count)
                .stack_size(STACK_BYTES)
                .start_handler(|_| IS_WORKER.set(true))
                .thread_name(|index| format!("sapwood-{index}"));
            builder.build().expect("the system refused to start a thread")
        });
        let result = borrow(&pool);
        let mut idle = idle();
        idle.insert(0, pool);
        idle.truncate(MAX_IDLE_POOLS);
        result
    }
}

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

const MAX_IDLE_POOLS: usize = 8;

/// A thread that waits for one subtree runs others on the same stack.
const STACK_BYTES: usize = 32 << 20;

struct Pools {
    process: u32,
    available: usize,
    idle: Mutex<Vec<ThreadPool>>,
}

impl Pools {
    /// A forked child inherits pools without their threads, and perhaps a held lock, so it
    /// leaks them and starts afresh.
    fn of_this_process() -> &'static Self {
        static CURRENT: AtomicPtr<Pools> = AtomicPtr::new(std::ptr::null_mut());
        // SAFETY: the pointer is null or comes from `Box::leak` below, and is never freed.
        let current = unsafe { CURRENT.load(Ordering::Acquire).as_ref() };
        current.filter(|pools| pools.process == std::process::id()).unwrap_or_else(|| {
            let pools: &Self = Box::leak(Box::new(Self {
                process: std::process::id(),
                available: std::thread::available_parallelism().map_or(1, NonZero::get),
                idle: Mutex::default(),
            }));
            CURRENT.store(std::ptr::from_ref(pools).cast_mut(), Ordering::Release);
            pools
        })
    }
}

/// The number of threads that the loops here would use if called now.
pub fn count() -> usize {
    if IS_WORKER.get() { rayon_core::current_num_threads() } else { 1 }
}

/// The calling thread's position among the installed ones.
pub fn index() -> usize {
    rayon_core::current_thread_index().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loops_use_the_installed_threads_only() {
        assert_eq!(count(), 1);
        assert_eq!(Threads::Exactly(3).install(count), 3);
        let squares = Threads::Exactly(3).install(|| map(0..100, |i| i * i));
        assert_eq!(squares, (0..100).map(|i| i * i).collect::<Vec<_>>());
    }

    #[test]
    fn nested_loops_end_and_pass_on_a_panic() {
        let sum = |outer: usize| map(0..outer, |inner| inner).into_iter().sum::<usize>();
        let nested = || Threads::Exactly(4).install(|| map(0..60, sum));
        let fails = || Threads::Exactly(4).install(|| map(0..9, |at| assert_ne!(at, 7)));
        assert!(std::panic::catch_unwind(fails).is_err());
        assert_eq!(nested(), (0..60).map(|outer| (0..outer).sum()).collect::<Vec<usize>>());
    }

    #[test]
    fn the_watcher_can_stop_the_work() {
        let cancel = crate::Cancel::default();
        let work = || {
            while !cancel.is_requested() {
                std::thread::yield_now();
            }
            7
        };
        assert_eq!(Threads::Exactly(1).install_watched(work, || cancel.request()), 7);
    }

    #[test]
    #[should_panic(expected = "from the work")]
    fn a_panic_reaches_the_watching_thread() {
        Threads::Exactly(1).install_watched(|| panic!("from the work"), || ());
    }
}
