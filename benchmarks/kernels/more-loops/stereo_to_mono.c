// The mean of two interleaved channels.
#include "kernel.h"

KERNEL void kernel(const int16_t *stereo, int16_t *mono, int frames) {
  for (const int16_t *end = stereo + 2 * frames; stereo < end; stereo += 2) *mono++ = (stereo[0] + stereo[1]) >> 1;
}

#ifdef DRIVER
SIZES(80, 2048)
void run(int n) {
  int16_t *stereo = ARRAY(int16_t, 2 * n), *mono = overlap ? stereo + overlap % (n + 1) : ARRAY(int16_t, n);
  TIMED(kernel(stereo, mono, n));
}
#endif
