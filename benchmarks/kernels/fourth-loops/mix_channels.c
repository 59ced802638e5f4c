// Mixes any number of planar channels, each with a Q14 gain.
#include "kernel.h"

KERNEL void kernel(const int16_t *restrict planes, const int16_t *restrict gains, int16_t *restrict out, int channels, int frames) {
  for (int i = 0; i < frames; i++) {
    int32_t sum = 0;
    for (int c = 0; c < channels; c++) sum += planes[c * frames + i] * gains[c];
    out[i] = clamp(sum >> 14, -32768, 32767);
  }
}

#ifdef DRIVER
SIZES(96, 1024)
void run(int n) {
  int16_t *planes = ARRAY(int16_t, 6 * n), *gains = RANGED(int16_t, 6, -8000, 8000), *out = ARRAY(int16_t, n);
  TIMED(kernel(planes, gains, out, 6, n));
}
#endif
