// The last step of squeeze and excitation: a Q8 weight for each channel.
#include "kernel.h"

KERNEL void kernel(const uint8_t *in, const uint8_t *weights, uint8_t *out, int positions, int channels) {
  for (int at = 0; at < positions; at++)
    for (int c = 0; c < channels; c++) out[at * channels + c] = (in[at * channels + c] * weights[c] + 128) >> 8;
}

#ifdef DRIVER
SIZES(40, 256)
void run(int n) {
  int positions = n == 256 ? 49 : n % 13 + 8;
  uint8_t *in = ARRAY(uint8_t, positions * n), *weights = ARRAY(uint8_t, n), *out = ARRAY(uint8_t, positions * n);
  TIMED(kernel(in, weights, out, positions, n));
}
#endif
