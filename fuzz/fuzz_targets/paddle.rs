#![no_main]

use sapwood_fuzz::targets::PADDLE;

libfuzzer_sys::fuzz_target!(init: sapwood_fuzz::write_seeds(&PADDLE), |bytes: &[u8]| {
    (PADDLE.check)(bytes);
});
