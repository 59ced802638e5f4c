// A leaky rectifier on signed bytes.
#include "kernel.h"

KERNEL void kernel(const int8_t *x, int8_t *y, int n, int8_t slope) {
  for (int i = 0; i < n; i++) y[i] = x[i] >= 0 ? x[i] : x[i] * slope >> 7;
}

#ifdef DRIVER
SIZES(100, 4096)
void run(int n) {
  int8_t *x = ARRAY(int8_t, n + overlap), *y = overlap ? x + overlap : ARRAY(int8_t, n);
  TIMED(kernel(x, y, n, 13));
}
#endif
