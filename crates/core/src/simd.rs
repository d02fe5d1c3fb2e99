//! The choice of vector instructions, made at run time, and a hint for the caches.

use std::sync::LazyLock;

pub use fearless_simd::Level;

/// The best level that this processor has, or the one that `SAPWOOD_SIMD` names (`avx2` or
/// `baseline`) if the processor has that. Every level gives the same bits.
#[inline]
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        let wanted = std::env::var("SAPWOOD_SIMD").unwrap_or_default();
        let named = levels().into_iter().find(|(name, _)| *name == wanted);
        named.map_or_else(Level::new, |(_, level)| level)
    });
    *LEVEL
}

/// The levels that this processor can run, by name.
pub fn levels() -> Vec<(&'static str, Level)> {
    let mut levels = vec![("best", Level::new())];
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    levels.extend(Level::new().as_avx2().map(|avx2| ("avx2", Level::Avx2(avx2))));
    levels.push(("baseline", Level::baseline()));
    levels
}

/// Asks for the line that holds `value` to be brought into the L2 cache.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    prefetch_at(std::slice::from_ref(value), 0);
}

/// The same for `items[index]`, which may be out of range.
#[inline(always)]
pub fn prefetch_at<T>(items: &[T], index: usize) {
    let address = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and never faults, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
