// A one-pole high-pass filter.
#include "kernel.h"

KERNEL void kernel(int16_t *samples, unsigned count, int32_t *state) {
  int32_t mean = *state;
  for (unsigned i = 0; i < count; i++) {
    mean += (samples[i] * 256 - mean) >> 7;
    samples[i] = clamp(samples[i] - (mean >> 8), -32768, 32767);
  }
  *state = mean;
}

#ifdef DRIVER
SIZES(96, 2048)
void run(int n) {
  int16_t *samples = ARRAY(int16_t, n);
  int32_t *state = RANGED(int32_t, 1, -9000, 9000);
  TIMED(kernel(samples, n, state));
}
#endif
