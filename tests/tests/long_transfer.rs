//! A transfer of a size that only optimised programs move in a reasonable time.

#[test]
fn a_gibibyte_cut_near_its_end_resumes_in_flat_memory() {
    skosh_tests::transfer::cut_and_resume(1 << 30);
}
