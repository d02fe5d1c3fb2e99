#![no_main]

use sapwood_fuzz::targets::MODEL;

libfuzzer_sys::fuzz_target!(init: sapwood_fuzz::write_seeds(&MODEL), |bytes: &[u8]| {
    (MODEL.check)(bytes);
});
