// The median of each three neighbours.
#include "kernel.h"

KERNEL void kernel(const uint8_t *restrict in, uint8_t *restrict out, int n) {
  for (int i = 0; i < n; i++) {
    uint8_t a = in[i], b = in[i + 1], c = in[i + 2];
    uint8_t low = a < b ? a : b, high = a < b ? b : a;
    out[i] = c < low ? low : c > high ? high : c;
  }
}

#ifdef DRIVER
SIZES(100, 4000)
void run(int n) {
  uint8_t *in = ARRAY(uint8_t, n + 2), *out = ARRAY(uint8_t, n);
  TIMED(kernel(in, out, n));
}
#endif
