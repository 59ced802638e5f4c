// Subtracts a mean, then scales and shifts each element.
#include "kernel.h"

KERNEL void kernel(const float *restrict x, const float *restrict g, const float *restrict b, float *restrict y, int n,
                   float r) {
  float sum = 0;
  for (int i = 0; i < n; i++) sum += x[i];
  float mean = sum * 0.5f;
  for (int i = 0; i < n; i++) y[i] = (x[i] - mean) * r * g[i] + b[i];
}

#ifdef DRIVER
SIZES(48, 768)
void run(int n) {
  float *x = RANGED(float, n, -3, 3), *g = RANGED(float, n, -3, 3), *b = ARRAY(float, n), *y = ARRAY(float, n);
  TIMED(kernel(x, g, b, y, n, 2.0f));
}
#endif
