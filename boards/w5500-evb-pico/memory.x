/* The last 64 KiB of the 2 MiB are Skosh's data. */
MEMORY {
    BOOT2 : ORIGIN = 0x10000000, LENGTH = 0x100
    FLASH : ORIGIN = 0x10000100, LENGTH = 2048K - 64K - 0x100
    RAM   : ORIGIN = 0x20000000, LENGTH = 256K
}

/* The ROM starts this, and it sets up the flash chip. */
SECTIONS {
    .boot2 ORIGIN(BOOT2) : { KEEP(*(.boot2)); } > BOOT2
} INSERT BEFORE .text;
