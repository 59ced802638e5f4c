// A five-tap blur along each row, with a signed division.
#include "kernel.h"

KERNEL void kernel(const uint8_t *restrict in, uint8_t *restrict out, int h, int w) {
  for (int r = 0; r < h; r++)
    for (int c = 2; c < w - 2; c++) {
      const uint8_t *p = in + r * w + c;
      out[r * w + c] = (p[-2] + 4 * p[-1] + 6 * p[0] + 4 * p[1] + p[2] + 8) / 16;
    }
}

#ifdef DRIVER
SIZES(64, 640)
void run(int n) {
  uint8_t *in = ARRAY(uint8_t, 6 * n), *out = ARRAY(uint8_t, 6 * n);
  TIMED(kernel(in, out, 6, n));
}
#endif
