// Applies a symmetric window, of which one half is stored, to a frame.
#include "kernel.h"

KERNEL void kernel(const int16_t *restrict frame, const int16_t *restrict window, int16_t *restrict out, int half) {
  for (int i = 0; i < half; i++) out[i] = (frame[i] * window[i] + 0x4000) >> 15;
  for (int i = half - 1; i >= 0; i--) out[2 * half - 1 - i] = (frame[2 * half - 1 - i] * window[i] + 0x4000) >> 15;
}

#ifdef DRIVER
SIZES(60, 1024)
void run(int n) {
  int16_t *frame = ARRAY(int16_t, 2 * n), *window = RANGED(int16_t, n, 0, 32767), *out = ARRAY(int16_t, 2 * n);
  TIMED(kernel(frame, window, out, n));
}
#endif
