// A dot product with a 64-bit sum.
#include "kernel.h"

KERNEL int64_t kernel(const int32_t *a, const int32_t *b, int n) {
  int64_t s = 0;
  for (int i = 0; i < n; i++) s += (int64_t)a[i] * b[i] >> 14;
  return s;
}

#ifdef DRIVER
SIZES(50, 1024)
void run(int n) {
  int32_t *a = ARRAY(int32_t, n), *b = ARRAY(int32_t, n);
  int64_t s;
  TIMED(s = kernel(a, b, n));
  observe(s);
}
#endif
