// Formats signed numbers in decimal.
#include "kernel.h"

KERNEL int kernel(const int32_t *in, char *out, int n) {
  char *p = out;
  for (int i = 0; i < n; i++) {
    char digits[12];
    int count = 0, x = in[i] >> (i & 31);
    uint32_t rest = x < 0 ? -(uint32_t)x : x;
    if (x < 0) *p++ = '-';
    do digits[count++] = '0' + rest % 10; while (rest /= 10);
    while (count) *p++ = digits[--count];
    *p++ = ',';
  }
  return p - out;
}

#ifdef DRIVER
SIZES(12, 200)
void run(int n) {
  int32_t *in = ARRAY(int32_t, n);
  char *out = ARRAY(char, 12 * n);
  int length;
  TIMED(length = kernel(in, out, n));
  observe(length);
}
#endif
