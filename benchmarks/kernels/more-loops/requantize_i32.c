// Accumulators scaled to bytes, with a zero point.
#include "kernel.h"

KERNEL void kernel(const int32_t *sums, int8_t *out, int n, int32_t scale, int shift, int zero) {
  for (int i = 0; i < n; i++) {
    int32_t scaled = ((int64_t)sums[i] * scale + (1 << 30)) >> 31;
    out[i] = clamp((scaled >> shift) + zero, -128, 127);
  }
}

#ifdef DRIVER
SIZES(72, 2048)
void run(int n) {
  int32_t *sums = RANGED(int32_t, n, -30000, 30000);
  int8_t *out = ARRAY(int8_t, n);
  TIMED(kernel(sums, out, n, 1300000000, 7, -5));
}
#endif
