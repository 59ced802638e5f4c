// The vertical pass of a bilinear resize, with a Q16 step.
#include "kernel.h"

KERNEL void kernel(const uint8_t *src, uint8_t *restrict dst, int rows, int width, uint32_t step) {
  uint32_t position = 0;
  for (int r = 0; r < rows; r++, position += step) {
    const uint8_t *above = src + (position >> 16) * width, *below = above + width;
    int fraction = position >> 8 & 255;
    for (int x = 0; x < width; x++) *dst++ = (above[x] * (256 - fraction) + below[x] * fraction + 128) >> 8;
  }
}

#ifdef DRIVER
SIZES(70, 512)
void run(int n) {
  int rows = n == 512 ? 24 : n % 12;
  uint8_t *src = ARRAY(uint8_t, (rows + 1) * n), *dst = ARRAY(uint8_t, rows * n);
  TIMED(kernel(src, dst, rows, n, 43000));
}
#endif
