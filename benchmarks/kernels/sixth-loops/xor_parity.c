// The parity of several blocks of big-endian words.
#include "kernel.h"

KERNEL void kernel(const uint32_t *restrict blocks, uint32_t *restrict p, int count, int n) {
  for (int i = 0; i < n; i++) p[i] = 0;
  for (int b = 0; b < count; b++)
    for (int i = 0; i < n; i++) p[i] ^= __builtin_bswap32(blocks[b * n + i]);
}

#ifdef DRIVER
SIZES(32, 512)
void run(int n) {
  uint32_t *b = ARRAY(uint32_t, 5 * n), *p = ARRAY(uint32_t, n);
  TIMED(kernel(b, p, 5, n));
}
#endif
