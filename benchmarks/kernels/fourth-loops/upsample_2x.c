// Doubles the sample rate with a half-band filter of four taps.
#include "kernel.h"

KERNEL void kernel(const int16_t *in, int16_t *out, int n) {
  for (; n > 0; n--, in++) {
    *out++ = in[1];
    *out++ = clamp((9 * (in[1] + in[2]) - in[0] - in[3] + 8) >> 4, -32768, 32767);
  }
}

#ifdef DRIVER
SIZES(80, 1024)
void run(int n) {
  int16_t *in = ARRAY(int16_t, n + 3), *out = ARRAY(int16_t, 2 * n);
  TIMED(kernel(in, out, n));
}
#endif
