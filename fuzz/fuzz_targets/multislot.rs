#![no_main]

use sapwood_fuzz::targets::MULTISLOT;

libfuzzer_sys::fuzz_target!(init: sapwood_fuzz::write_seeds(&MULTISLOT), |bytes: &[u8]| {
    (MULTISLOT.check)(bytes);
});
