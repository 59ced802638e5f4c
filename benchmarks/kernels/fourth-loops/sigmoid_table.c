// A sigmoid by a table with an entry for each input.
#include "kernel.h"

KERNEL void kernel(const int8_t *restrict in, const int16_t *restrict table, int16_t *restrict out, int n) {
  while (n-- > 0) *out++ = table[*in++ + 128];
}

#ifdef DRIVER
SIZES(100, 2048)
void run(int n) {
  int8_t *in = ARRAY(int8_t, n);
  int16_t *table = ARRAY(int16_t, 256), *out = ARRAY(int16_t, n);
  TIMED(kernel(in, table, out, n));
}
#endif
