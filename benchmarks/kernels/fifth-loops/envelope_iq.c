// The rough magnitude of complex samples.
#include "kernel.h"

KERNEL void kernel(const int16_t *restrict iq, uint16_t *restrict out, int n) {
  for (int i = 0; i < n; i++) {
    int a = magnitude(iq[2 * i]), b = magnitude(iq[2 * i + 1]);
    out[i] = a > b ? a + (3 * b >> 3) : b + (3 * a >> 3);
  }
}

#ifdef DRIVER
SIZES(64, 1024)
void run(int n) {
  int16_t *iq = ARRAY(int16_t, 2 * n);
  uint16_t *out = ARRAY(uint16_t, n);
  TIMED(kernel(iq, out, n));
}
#endif
