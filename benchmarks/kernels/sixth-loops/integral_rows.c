// An integral image: running sums along each row, added down the columns.
#include "kernel.h"

KERNEL void kernel(const uint8_t *restrict in, uint32_t *restrict out, int h, int w) {
  for (int r = 1; r <= h; r++) {
    uint32_t run = 0;
    for (int c = 0; c < w; c++) {
      run += in[(r - 1) * w + c];
      out[r * w + c] = out[(r - 1) * w + c] + run;
    }
  }
}

#ifdef DRIVER
SIZES(40, 320)
void run(int n) {
  uint8_t *in = ARRAY(uint8_t, 8 * n);
  uint32_t *out = ARRAY(uint32_t, 9 * n);
  TIMED(kernel(in, out, 8, n));
}
#endif
