// The mean of each channel over all positions.
#include "kernel.h"

KERNEL void kernel(const int8_t *restrict x, int8_t *restrict y, int positions, int channels, int scale) {
  for (int ch = 0; ch < channels; ch++) {
    int32_t sum = 0;
    for (int at = 0; at < positions; at++) sum += x[at * channels + ch];
    y[ch] = clamp((sum * scale + 2048) >> 12, -128, 127);
  }
}

#ifdef DRIVER
SIZES(40, 256)
void run(int n) {
  int positions = n == 256 ? 49 : n % 24;
  int8_t *x = ARRAY(int8_t, positions * n), *y = ARRAY(int8_t, n);
  TIMED(kernel(x, y, positions, n, 84));
}
#endif
