// A fade, whose gain moves with each sample.
#include "kernel.h"

KERNEL void kernel(int16_t *x, int n, int gain, int step) {
  for (int i = 0; i < n; i++, gain += step) x[i] = x[i] * (int16_t)(gain >> 8) >> 15;
}

#ifdef DRIVER
SIZES(96, 1920)
void run(int n) {
  int16_t *x = ARRAY(int16_t, n);
  TIMED(kernel(x, n, 1000, 3000));
}
#endif
