//! The routines that save and restore registers for every function, which takes less flash than each
//! doing its own. Rust's runtime lacks them.
//!
//! Routine N covers `ra` and N saved registers, in a frame rounded up to 16 bytes. All those with one
//! size of frame fill it, and so can share their code.

core::arch::global_asm!(
    ".section .text.small, \"ax\"",
    ".macro each operation, size, registers:vararg",
    "  .set place, \\size",
    "  .irp register, \\registers",
    "    .set place, place - 4",
    "    \\operation \\register, place(sp)",
    "  .endr",
    ".endm",
    ".macro names kind, numbers:vararg",
    "  .irp number, \\numbers",
    "    .global __riscv_\\kind\\()_\\number",
    "    __riscv_\\kind\\()_\\number:",
    "  .endr",
    ".endm",
    ".macro frame size, a, b, c, d, registers:vararg",
    "  names save, \\a, \\b, \\c, \\d",
    "    addi sp, sp, -\\size",
    "    each sw, \\size, \\registers",
    "    jr t0",
    "  names restore, \\a, \\b, \\c, \\d",
    "    each lw, \\size, \\registers",
    "    addi sp, sp, \\size",
    "    ret",
    ".endm",
    "frame 16, 0, 1, 2, 3, ra, s0, s1, s2",
    "frame 32, 4, 5, 6, 7, ra, s0, s1, s2, s3, s4, s5, s6",
    "frame 48, 8, 9, 10, 11, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10",
    "frame 64, 12, 13, 14, 15, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11",
);
