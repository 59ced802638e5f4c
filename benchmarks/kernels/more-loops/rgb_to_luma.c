// Luma from three interleaved channels.
#include "kernel.h"

KERNEL void kernel(const uint8_t *restrict rgb, uint8_t *restrict luma, int n) {
  for (int i = 0; i < n; i++, rgb += 3) luma[i] = ((66 * rgb[0] + 129 * rgb[1] + 25 * rgb[2] + 128) >> 8) + 16;
}

#ifdef DRIVER
SIZES(100, 4096)
void run(int n) {
  uint8_t *rgb = ARRAY(uint8_t, 3 * n), *luma = ARRAY(uint8_t, n);
  TIMED(kernel(rgb, luma, n));
}
#endif
