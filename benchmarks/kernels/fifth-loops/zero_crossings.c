// How often a signal changes its sign.
#include "kernel.h"

KERNEL int kernel(const int16_t *x, int n) {
  int count = 0;
  for (int i = 1; i < n; i++) count += (x[i - 1] < 0) != (x[i] < 0);
  return count;
}

#ifdef DRIVER
SIZES(100, 2048)
void run(int n) {
  int16_t *x = ARRAY(int16_t, n);
  int count;
  TIMED(count = kernel(x, n));
  observe(count);
}
#endif
