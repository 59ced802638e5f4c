// The least and the greatest sample.
#include "kernel.h"

KERNEL void kernel(const int16_t *x, int n, int16_t *restrict range) {
  int16_t low = 32767, high = -32768;
  for (int i = 0; i < n; i++) {
    if (x[i] < low) low = x[i];
    if (x[i] > high) high = x[i];
  }
  range[0] = low, range[1] = high;
}

#ifdef DRIVER
SIZES(100, 2048)
void run(int n) {
  int16_t *x = ARRAY(int16_t, n), *range = ARRAY(int16_t, 2);
  TIMED(kernel(x, n, range));
}
#endif
