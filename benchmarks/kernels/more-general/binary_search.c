// Many look-ups by bisection.
#include "kernel.h"

KERNEL int kernel(const uint16_t *keys, const uint16_t *table, int n) {
  int sum = 0;
  for (int i = 0; i < n; i++) {
    int low = 0, high = n;
    while (low < high) {
      int middle = (low + high) / 2;
      if (table[middle] < keys[i]) low = middle + 1;
      else high = middle;
    }
    sum += low;
  }
  return sum;
}

#ifdef DRIVER
SIZES(20, 300)
void run(int n) {
  uint16_t *keys = ARRAY(uint16_t, n), *table = ARRAY(uint16_t, n);
  int sum;
  TIMED(sum = kernel(keys, table, n));
  observe(sum);
}
#endif
