// Counts the bits in which two bit strings differ.
#include "kernel.h"

KERNEL int kernel(const uint32_t *a, const uint32_t *b, int n) {
  int d = 0;
  for (int i = 0; i < n; i++) d += __builtin_popcount(a[i] ^ b[i]);
  return d;
}

#ifdef DRIVER
SIZES(32, 512)
void run(int n) {
  uint32_t *a = ARRAY(uint32_t, n), *b = ARRAY(uint32_t, n);
  int d;
  TIMED(d = kernel(a, b, n));
  observe(d);
}
#endif
