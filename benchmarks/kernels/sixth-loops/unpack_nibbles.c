// Unpacks four-bit weights to bytes.
#include "kernel.h"

KERNEL void kernel(const uint8_t *restrict in, int8_t *restrict out, int n) {
  for (int i = 0; i < n; i++) {
    out[2 * i] = (in[i] & 15) - 8;
    out[2 * i + 1] = (in[i] >> 4) - 8;
  }
}

#ifdef DRIVER
SIZES(64, 2048)
void run(int n) {
  uint8_t *in = ARRAY(uint8_t, n);
  int8_t *out = ARRAY(int8_t, 2 * n);
  TIMED(kernel(in, out, n));
}
#endif
