// Counts the pixels of each level.
#include "kernel.h"

KERNEL void kernel(const uint8_t *restrict pixels, uint32_t *restrict bins, int n) {
  for (int level = 0; level < 256; level++) bins[level] = 0;
  for (const uint8_t *end = pixels + n; pixels != end; pixels++) bins[*pixels]++;
}

#ifdef DRIVER
SIZES(100, 4096)
void run(int n) {
  uint8_t *pixels = ARRAY(uint8_t, n);
  uint32_t *bins = ARRAY(uint32_t, 256);
  TIMED(kernel(pixels, bins, n));
}
#endif
