// Splits stereo samples into two planes of floats.
#include "kernel.h"

KERNEL void kernel(const int16_t *restrict in, float *restrict l, float *restrict r, int n) {
  for (int i = 0; i < n; i++) {
    l[i] = in[2 * i] * (1.0f / 32768);
    r[i] = in[2 * i + 1] * (1.0f / 32768);
  }
}

#ifdef DRIVER
SIZES(48, 960)
void run(int n) {
  int16_t *in = ARRAY(int16_t, 2 * n);
  float *l = ARRAY(float, n), *r = ARRAY(float, n);
  TIMED(kernel(in, l, r, n));
}
#endif
