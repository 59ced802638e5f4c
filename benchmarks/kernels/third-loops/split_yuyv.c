// Two rows of packed 4:2:2 video to planar 4:2:0.
#include "kernel.h"

KERNEL void kernel(const uint8_t *restrict src, int pitch, uint8_t *restrict y0, uint8_t *restrict y1, uint8_t *restrict u,
                   uint8_t *restrict v, int pairs) {
  for (; pairs > 0; pairs--, src += 4) {
    *y0++ = src[0], *y0++ = src[2];
    *y1++ = src[pitch], *y1++ = src[pitch + 2];
    *u++ = (src[1] + src[pitch + 1] + 1) >> 1;
    *v++ = (src[3] + src[pitch + 3] + 1) >> 1;
  }
}

#ifdef DRIVER
SIZES(50, 960)
void run(int n) {
  uint8_t *src = ARRAY(uint8_t, 8 * n), *y0 = ARRAY(uint8_t, 2 * n), *y1 = ARRAY(uint8_t, 2 * n);
  uint8_t *u = ARRAY(uint8_t, n), *v = ARRAY(uint8_t, n);
  TIMED(kernel(src, 4 * n, y0, y1, u, v, n));
}
#endif
