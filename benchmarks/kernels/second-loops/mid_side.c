// Interleaved stereo to separate mid and side channels.
#include "kernel.h"

KERNEL void kernel(const int16_t *restrict stereo, int16_t *restrict mid, int16_t *restrict side, int frames) {
  for (int i = frames - 1; i >= 0; i--) {
    mid[i] = (stereo[2 * i] + stereo[2 * i + 1]) / 2;
    side[i] = (stereo[2 * i] - stereo[2 * i + 1]) / 2;
  }
}

#ifdef DRIVER
SIZES(80, 2048)
void run(int n) {
  int16_t *stereo = ARRAY(int16_t, 2 * n), *mid = ARRAY(int16_t, n), *side = ARRAY(int16_t, n);
  TIMED(kernel(stereo, mid, side, n));
}
#endif
