// Builds a binary heap and empties it.
#include "kernel.h"

INLINE void sift(uint32_t *v, int at, int n) {
  uint32_t x = v[at];
  for (int child; (child = 2 * at + 1) < n; at = child) {
    if (child + 1 < n && v[child + 1] > v[child]) child++;
    if (v[child] <= x) break;
    v[at] = v[child];
  }
  v[at] = x;
}
KERNEL void kernel(uint32_t *v, int n) {
  for (int i = n / 2 - 1; i >= 0; i--) sift(v, i, n);
  while (n > 1) {
    uint32_t top = v[0];
    v[0] = v[--n], v[n] = top;
    sift(v, 0, n);
  }
}

#ifdef DRIVER
SIZES(20, 300)
void run(int n) {
  uint32_t *v = ARRAY(uint32_t, n);
  TIMED(kernel(v, n));
}
#endif
