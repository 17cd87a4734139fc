/* The last 64 KiB of the 256 are Skosh's data. */
MEMORY {
    FLASH : ORIGIN = 0x00000000, LENGTH = 192K
    RAM   : ORIGIN = 0x20000000, LENGTH = 16K
}
