#![no_main]

use sapwood_fuzz::targets::IMPORT;

libfuzzer_sys::fuzz_target!(init: sapwood_fuzz::write_seeds(&IMPORT), |bytes: &[u8]| {
    (IMPORT.check)(bytes);
});
