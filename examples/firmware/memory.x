/* The emulated board has more of both. With these, a firmware that is too large does not link. */
MEMORY {
  FLASH : ORIGIN = 0x00000000, LENGTH = 384K
  RAM : ORIGIN = 0x20000000, LENGTH = 128K
}
