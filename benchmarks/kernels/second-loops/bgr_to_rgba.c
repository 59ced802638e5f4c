// Swaps the ends of each pixel and adds an opaque alpha.
#include "kernel.h"

KERNEL void kernel(const uint8_t *src, uint8_t *dst, unsigned pixels) {
  while (pixels--) {
    dst[0] = src[2];
    dst[1] = src[1];
    dst[2] = src[0];
    dst[3] = 255;
    src += 3;
    dst += 4;
  }
}

#ifdef DRIVER
SIZES(100, 2048)
void run(int n) {
  uint8_t *src = ARRAY(uint8_t, 3 * n), *dst = ARRAY(uint8_t, 4 * n);
  TIMED(kernel(src, dst, n));
}
#endif
