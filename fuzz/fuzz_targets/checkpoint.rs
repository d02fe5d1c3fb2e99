#![no_main]

use sapwood_fuzz::targets::CHECKPOINT;

libfuzzer_sys::fuzz_target!(init: sapwood_fuzz::write_seeds(&CHECKPOINT), |bytes: &[u8]| {
    (CHECKPOINT.check)(bytes);
});
