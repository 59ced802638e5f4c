// Packs planar colour into 16-bit pixels.
#include "kernel.h"

KERNEL void kernel(const uint8_t *restrict r, const uint8_t *restrict g, const uint8_t *restrict b, uint16_t *restrict out, int n) {
  for (int i = 0; i < n; i++) out[i] = (r[i] >> 3) << 11 | (g[i] >> 2) << 5 | b[i] >> 3;
}

#ifdef DRIVER
SIZES(80, 3200)
void run(int n) {
  uint8_t *r = ARRAY(uint8_t, n), *g = ARRAY(uint8_t, n), *b = ARRAY(uint8_t, n);
  uint16_t *out = ARRAY(uint16_t, n);
  TIMED(kernel(r, g, b, out, n));
}
#endif
