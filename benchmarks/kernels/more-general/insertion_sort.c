// Insertion sort.
#include "kernel.h"

KERNEL void kernel(int16_t *v, int n) {
  for (int i = 1; i < n; i++) {
    int16_t x = v[i];
    int j = i - 1;
    while (j >= 0 && v[j] > x) v[j + 1] = v[j], j--;
    v[j + 1] = x;
  }
}

#ifdef DRIVER
SIZES(16, 120)
void run(int n) {
  int16_t *v = ARRAY(int16_t, n);
  TIMED(kernel(v, n));
}
#endif
