// A first difference, with the last sample kept in a variable.
#include "kernel.h"

KERNEL void kernel(const int16_t *restrict x, int16_t *restrict y, int n) {
  int16_t last = 0;
  for (int i = 0; i < n; i++) {
    y[i] = clamp(x[i] - (last * 31785 >> 15), -32768, 32767);
    last = x[i];
  }
}

#ifdef DRIVER
SIZES(80, 2048)
void run(int n) {
  int16_t *x = ARRAY(int16_t, n), *y = ARRAY(int16_t, n);
  TIMED(kernel(x, y, n));
}
#endif
