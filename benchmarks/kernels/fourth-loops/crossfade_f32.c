// Fades from one signal to another along a line.
#include "kernel.h"

KERNEL void kernel(const float *from, const float *to, float *out, int n, float step) {
  for (int i = 0; i < n; i++) out[i] = from[i] + (to[i] - from[i]) * (i * step);
}

#ifdef DRIVER
SIZES(75, 1024)
void run(int n) {
  float *from = ARRAY(float, n), *to = ARRAY(float, n), *out = ARRAY(float, n);
  TIMED(kernel(from, to, out, n, 1.0f / 1024));
}
#endif
