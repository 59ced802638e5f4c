// A one-by-one convolution over planar channels.
#include "kernel.h"

KERNEL void kernel(const int8_t *restrict in, const int8_t *restrict w, int8_t *restrict out, int outputs, int inputs, int pixels) {
  for (int o = 0; o < outputs; o++)
    for (int p = 0; p < pixels; p++) {
      int32_t sum = 0;
      for (int i = 0; i < inputs; i++) sum += in[i * pixels + p] * w[o * inputs + i];
      out[o * pixels + p] = clamp(sum >> 9, -128, 127);
    }
}

#ifdef DRIVER
SIZES(49, 256)
void run(int n) {
  int8_t *in = ARRAY(int8_t, 12 * n), *w = ARRAY(int8_t, 6 * 12), *out = ARRAY(int8_t, 6 * n);
  TIMED(kernel(in, w, out, 6, 12, n));
}
#endif
