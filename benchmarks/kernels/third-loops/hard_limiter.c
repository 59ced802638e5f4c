// Limits 32-bit samples to 16-bit ones within a ceiling, and counts those that it changed.
#include "kernel.h"

KERNEL int kernel(const int32_t *restrict in, int16_t *restrict out, int n, int16_t ceiling) {
  int clipped = 0;
  for (int i = n; i-- > 0;) {
    int32_t sample = in[i];
    if (sample > ceiling) sample = ceiling, clipped++;
    else if (sample < -ceiling) sample = -ceiling, clipped++;
    out[i] = sample;
  }
  return clipped;
}

#ifdef DRIVER
SIZES(96, 2048)
void run(int n) {
  int32_t *in = RANGED(int32_t, n, -32000, 32000);
  int16_t *out = ARRAY(int16_t, n);
  int clipped;
  TIMED(clipped = kernel(in, out, n, 29000));
  observe(clipped);
}
#endif
