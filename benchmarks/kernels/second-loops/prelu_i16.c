// A ReLU with a learned slope for each channel, in place.
#include "kernel.h"

KERNEL void kernel(int16_t *x, const int16_t *slopes, unsigned positions, unsigned channels) {
  while (positions--)
    for (unsigned c = 0; c < channels; c++, x++)
      if (*x < 0) *x = (*x * slopes[c] + (1 << 14)) >> 15;
}

#ifdef DRIVER
SIZES(40, 256)
void run(int n) {
  int positions = n == 256 ? 16 : n % 7;
  int16_t *x = ARRAY(int16_t, positions * n), *slopes = RANGED(int16_t, n, 0, 16000);
  TIMED(kernel(x, slopes, positions, n));
}
#endif
