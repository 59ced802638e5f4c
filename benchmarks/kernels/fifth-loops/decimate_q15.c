// A low-pass filter that keeps every second sample.
#include "kernel.h"

KERNEL void kernel(const int16_t *restrict x, const int16_t *restrict h, int16_t *restrict y, int n, int taps) {
  for (int i = 0; i < n; i++) {
    int32_t sum = 1 << 14;
    for (int t = 0; t < taps; t++) sum += x[2 * i + t] * h[t];
    y[i] = sum >> 15;
  }
}

#ifdef DRIVER
SIZES(40, 512)
void run(int n) {
  int16_t *x = ARRAY(int16_t, 2 * n + 24), *h = RANGED(int16_t, 24, -1000, 1000), *y = ARRAY(int16_t, n);
  TIMED(kernel(x, h, y, n, 24));
}
#endif
