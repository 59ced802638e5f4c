// Marks where the diagonal gradients of an image exceed a threshold.
#include "kernel.h"

KERNEL void kernel(const uint8_t *src, uint8_t *dst, unsigned height, unsigned width, unsigned stride, int threshold) {
  for (unsigned y = 0; y < height; y++, src += stride, dst += stride) {
    const uint8_t *next = src + stride;
    for (unsigned x = 0; x < width; x++)
      dst[x] = magnitude(src[x] - next[x + 1]) + magnitude(src[x + 1] - next[x]) > threshold ? 255 : 0;
  }
}

#ifdef DRIVER
SIZES(70, 640)
void run(int n) {
  int height = n == 640 ? 24 : n % 12;
  uint8_t *src = ARRAY(uint8_t, (height + 1) * (n + 1)), *dst = ARRAY(uint8_t, height * (n + 1));
  TIMED(kernel(src, dst, height, n, n + 1, 120));
}
#endif
