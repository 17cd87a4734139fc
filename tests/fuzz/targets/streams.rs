#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    skosh_tests::fuzz::streams(bytes);
});
