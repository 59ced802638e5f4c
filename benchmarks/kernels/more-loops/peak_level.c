// The largest magnitude, counting down.
#include "kernel.h"

KERNEL int kernel(const int16_t *x, int n) {
  int peak = 0;
  for (int i = n - 1; i >= 0; i--)
    if (magnitude(x[i]) > peak) peak = magnitude(x[i]);
  return peak;
}

#ifdef DRIVER
SIZES(120, 2048)
void run(int n) {
  int16_t *x = ARRAY(int16_t, n);
  int peak;
  TIMED(peak = kernel(x, n));
  observe(peak);
}
#endif
