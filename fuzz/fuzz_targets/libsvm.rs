#![no_main]

use sapwood_fuzz::targets::LIBSVM;

libfuzzer_sys::fuzz_target!(init: sapwood_fuzz::write_seeds(&LIBSVM), |bytes: &[u8]| {
    (LIBSVM.check)(bytes);
});
