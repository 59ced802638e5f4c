// The product of a transposed matrix and a vector.
#include "kernel.h"

KERNEL void kernel(const float *restrict m, const float *restrict x, float *restrict y, int rows, int cols) {
  for (int c = 0; c < cols; c++) {
    y[c] = 0;
    for (int r = 0; r < rows; r++) y[c] += m[r * cols + c] * x[r];
  }
}

#ifdef DRIVER
SIZES(18, 96)
void run(int n) {
  float *m = ARRAY(float, n *n), *x = ARRAY(float, n), *y = ARRAY(float, n);
  TIMED(kernel(m, x, y, n, n));
}
#endif
