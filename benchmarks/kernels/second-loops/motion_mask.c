// Marks the pixels that differ from a running background, and updates the others.
#include "kernel.h"

KERNEL void kernel(const uint8_t *restrict frame, uint16_t *restrict background, uint8_t *restrict mask, unsigned n, unsigned threshold) {
  for (unsigned i = 0; i < n; i++) {
    int difference = (frame[i] << 8) - background[i];
    if ((unsigned)magnitude(difference) >> 8 > threshold) {
      mask[i] = 255;
    } else {
      mask[i] = 0;
      background[i] += difference >> 4;
    }
  }
}

#ifdef DRIVER
SIZES(100, 4096)
void run(int n) {
  uint8_t *frame = ARRAY(uint8_t, n), *mask = ARRAY(uint8_t, n);
  uint16_t *background = ARRAY(uint16_t, n);
  TIMED(kernel(frame, background, mask, n, 60));
}
#endif
