// A quantized activation, with a clamp and a division.
#include "kernel.h"

KERNEL void kernel(const int8_t *restrict x, int8_t *restrict y, unsigned n) {
  for (unsigned i = 0; i < n; i++) y[i] = x[i] * clamp(x[i] + 48, 0, 96) / 96;
}

#ifdef DRIVER
SIZES(100, 3136)
void run(int n) {
  int8_t *x = ARRAY(int8_t, n), *y = ARRAY(int8_t, n);
  TIMED(kernel(x, y, n));
}
#endif
