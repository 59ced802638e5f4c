// The red plane of a row whose chroma has half the samples.
#include "kernel.h"

KERNEL void kernel(const uint8_t *restrict y, const uint8_t *restrict v, uint8_t *restrict r, int n) {
  for (int i = 0; i < n; i++) r[i] = clamp((298 * (y[i] - 16) + 409 * (v[i / 2] - 128) + 128) >> 8, 0, 255);
}

#ifdef DRIVER
SIZES(100, 2560)
void run(int n) {
  uint8_t *y = ARRAY(uint8_t, n), *v = ARRAY(uint8_t, n / 2 + 1), *r = ARRAY(uint8_t, n);
  TIMED(kernel(y, v, r, n));
}
#endif
