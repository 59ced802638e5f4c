// Flips an image from left to right.
#include "kernel.h"

KERNEL void kernel(const uint8_t *restrict in, uint8_t *restrict out, int height, int width) {
  for (int r = 0; r < height; r++)
    for (int c = 0; c < width; c++) out[r * width + c] = in[r * width + width - 1 - c];
}

#ifdef DRIVER
SIZES(70, 640)
void run(int n) {
  uint8_t *in = ARRAY(uint8_t, 8 * n), *out = ARRAY(uint8_t, 8 * n);
  TIMED(kernel(in, out, 8, n));
}
#endif
