// Changes the sample rate by linear interpolation, with a Q16 step.
#include "kernel.h"

KERNEL void kernel(const int16_t *restrict in, int16_t *restrict out, int n, uint32_t step) {
  uint32_t phase = 0;
  for (int i = 0; i < n; i++, phase += step) {
    int32_t before = in[phase >> 16], after = in[(phase >> 16) + 1];
    out[i] = before + ((after - before) * (int32_t)((phase & 0xffff) >> 1) >> 15);
  }
}

#ifdef DRIVER
SIZES(80, 2048)
void run(int n) {
  int16_t *in = ARRAY(int16_t, n + 1), *out = ARRAY(int16_t, n);
  TIMED(kernel(in, out, n, 60211));
}
#endif
