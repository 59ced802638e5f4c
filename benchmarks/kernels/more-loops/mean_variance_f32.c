// The two sums that a normalization layer needs.
#include "kernel.h"

KERNEL void kernel(const float *x, unsigned n, float *moments) {
  float sum = 0, squares = 0;
  for (unsigned i = 0; i < n; i++) sum += x[i], squares += x[i] * x[i];
  moments[0] = sum, moments[1] = squares;
}

#ifdef DRIVER
SIZES(48, 1024)
void run(int n) {
  float *x = ARRAY(float, n), *moments = ARRAY(float, 2);
  TIMED(kernel(x, n, moments));
}
#endif
