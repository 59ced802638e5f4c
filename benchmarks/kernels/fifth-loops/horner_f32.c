// A cubic polynomial of each sample.
#include "kernel.h"

KERNEL void kernel(const float *x, float *y, int n, const float *restrict c) {
  for (int i = 0; i < n; i++) y[i] = ((c[3] * x[i] + c[2]) * x[i] + c[1]) * x[i] + c[0];
}

#ifdef DRIVER
SIZES(50, 1024)
void run(int n) {
  float *x = RANGED(float, n, -9, 9), *y = ARRAY(float, n), *c = ARRAY(float, 4);
  TIMED(kernel(x, y, n, c));
}
#endif
