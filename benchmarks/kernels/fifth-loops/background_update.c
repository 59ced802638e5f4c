// A running background, kept only where nothing moves.
#include "kernel.h"

KERNEL void kernel(const uint8_t *restrict frame, uint8_t *restrict background, int n, int limit) {
  for (int i = 0; i < n; i++)
    if (magnitude(frame[i] - background[i]) < limit) background[i] = (7 * background[i] + frame[i] + 4) >> 3;
}

#ifdef DRIVER
SIZES(100, 4096)
void run(int n) {
  uint8_t *frame = ARRAY(uint8_t, n), *background = ARRAY(uint8_t, n);
  TIMED(kernel(frame, background, n, 70));
}
#endif
